from html.parser import HTMLParser
from urllib.parse import unquote

import pytest

from convform.oracle.errors import UserError
from convform.reports.history import load_history
from convform.reports.records import Evidence
from convform.reports.site.build import build_site
from tests.reports.made_runs import HOSTILE, broken, finding, known, other_finding, replay, run, store


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.attributes |= {name for name, _ in attrs}
        self.links += [value for name, value in attrs if name in ("href", "src") and not value.startswith("data:")]

    def handle_data(self, data):
        self.text += data


def pages(results, *runs):
    store(results, *runs)
    site = build_site(load_history(results), results / "site").parent
    found = {path: Page(path) for path in site.rglob("*.html")}
    for path, page in found.items():
        for target in (path.parent / unquote(link.partition("#")[0]) for link in page.links if link[0] != "#"):
            assert target.is_file(), f"{path} links to {target}"
            assert target.resolve().is_relative_to(site)
    return {path.relative_to(site).as_posix(): page for path, page in found.items()}


def test_the_site_tells_what_the_runs_say(tmp_path):
    later = run(known(), day=1, replayed=replay("passed", "ceil", other_finding().case), missing_operators=["Unfold"])
    del later.outcomes["Unfold"]
    later.readings = {"valid-ceil-mode": {"MaxPool float32": {"floor": 1}, "LpPool float32": {"ceil": 1}}}
    later.precision = {"Conv float32": {"error_over_bound": 0.25, "input_bits": 11, "narrow_sums": 3}}
    site = pages(tmp_path, run(finding(), other_finding()), later, broken(1, name="second"))
    assert "no such operator" in site["index.html"].text
    assert "No module named engine" in site["index.html"].text
    assert "float16" in site["operators/MaxPool.html"].text
    assert "≠ disagrees with itself" in site["readings.html"].text
    assert "11 of 24 bits" in site["precision.html"].text
    assert "Fixed (1)" in site["history.html"].text


def test_hostile_text_stays_text(tmp_path):
    evidence = Evidence(HOSTILE, "float32[1]", "float32[1]", [HOSTILE], [HOSTILE], [0, 99])
    texts = dict.fromkeys(("diagnosis", "summary", "detail", "rule", "kind"), HOSTILE)
    fault = finding(f"../{HOSTILE}", HOSTILE, ops=[HOSTILE], link="javascript:alert(1)", evidence=evidence, **texts)
    fields = {
        "name": f"../{HOSTILE}",
        "version": HOSTILE,
        "options": {HOSTILE: HOSTILE},
        "outcomes": {HOSTILE: {"all": {"failed": 1}, f"dtype={HOSTILE}": {HOSTILE: 1}}},
        "readings": {HOSTILE: {HOSTILE: {HOSTILE: 1}}},
        "precision": {HOSTILE: {"input_bits": 3}},
        "unsupported": {HOSTILE: 1},
    }
    site = pages(tmp_path, run(**fields), run(fault, day=1, **fields), run(day=2, error=HOSTILE, **fields))
    assert not any("onerror" in page.attributes for page in site.values())
    assert "<img src=x" in site["findings.html"].text


def test_only_files_of_the_run_are_published(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/repro.py").write_text("private")
    pages(tmp_path, run(finding(files="../private"), other_finding(files=str(tmp_path / "private"))))
    assert not list((tmp_path / "site").rglob("repro.py"))


def test_a_folder_that_is_no_site_is_not_replaced(tmp_path):
    store(tmp_path, run())
    with pytest.raises(UserError, match="--site"):
        build_site(load_history(tmp_path), tmp_path)


def test_the_replay_command_has_the_options_of_its_column(tmp_path):
    strict = {"selection": {"one_reading": True}}
    runs = [run(finding(), options={"provider": name}, **strict) for name in ("CPU", "NpuProvider")]
    text = "".join(page.text for page in pages(tmp_path, *runs).values())
    assert "--backend=engine --backend-option=provider=NpuProvider --one-reading" in text
