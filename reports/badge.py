"""A backend's standing as a small SVG."""

from html import escape

from .history import Column
from .standing import percent
from .summary import one_line

_GREEN, _AMBER, _RED, _GREY = "#1a7f4b", "#8a6100", "#c0302b", "#5c6570"


def badge(column: Column) -> str:
    label, (message, colour) = one_line(column.label, 60), _verdict(column)
    left, right = _width(label), _width(message)
    label = escape(label)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>convform, {label}: {message}</title>"
        f'<rect width="{left + right}" height="20" rx="3" fill="{colour}"/>'
        f'<path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#343a42"/>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
        f'<text x="6" y="14" textLength="{left - 12}">{label}</text>'
        f'<text x="{left + 6}" y="14" textLength="{right - 12}">{message}</text></g></svg>\n'
    )


def _verdict(column: Column) -> tuple[str, str]:
    if column.broken:
        return "broken", _RED
    if column.standing is None:
        return "partial run", _GREY
    standing = percent(column.standing.get("passed", 0))
    if new := column.count("new"):
        return f"{standing}, {new} new", _RED
    if known := column.count("known"):
        return f"{standing}, {known} known", _AMBER
    return standing, _GREEN


def _width(text: str) -> int:
    return round(6.4 * len(text)) + 12
