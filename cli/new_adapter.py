"""Write an installable adapter package that runs at once."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from string import Template

from ..adapters.registry import BUILT_IN
from ..oracle.errors import UserError
from ._shared import Parser, user_path

_TEMPLATES = Path(__file__).parent / "templates"


def main(arguments: Sequence[str]) -> int:
    parser = Parser("new-adapter", __doc__)
    parser.add_argument("name", metavar="NAME", help="what --backend will call it, such as my-runtime")
    parser.add_argument("--folder", type=user_path, help="where to write it (default: convform-NAME)")
    given = parser.parse_args(arguments)
    name = given.name.lower()
    if not re.fullmatch(r"[a-z]([a-z0-9_-]*[a-z0-9])?", name):
        raise UserError(f"{given.name!r} cannot name a backend; start with a letter, then use letters, digits and -.")
    if name in BUILT_IN:
        raise UserError(f"convform has a backend named {name} already; choose another name.")
    folder: Path = given.folder or Path(f"convform-{name}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} exists already; remove it, or pass another --folder.")
    package = f"convform_{name.replace('-', '_')}"
    places = {"pyproject.toml": "", "__init__.py": package, "known-issues.toml": package}
    for file, place in places.items():
        text = Template((_TEMPLATES / f"{file}.in").read_text(encoding="utf-8")).substitute(name=name, package=package)
        (folder / place).mkdir(parents=True, exist_ok=True)
        (folder / place / file).write_text(text, encoding="utf-8")
    print(f"Wrote {folder}. Install and run it:\n")
    print(f"  pip install -e {shlex.quote(str(folder.resolve()))}\n  convform run --backend={name} --depth=smoke\n")
    print(f"Then make {folder / package / '__init__.py'} call your framework.")
    return 0
