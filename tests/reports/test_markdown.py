import re
from xml.etree import ElementTree

from convform.reports.badge import badge
from convform.reports.history import load_history
from convform.reports.markdown import bug_report, summary
from tests.reports.made_runs import HOSTILE, finding, run, store


def hostile_history(results):
    fault = finding(HOSTILE, summary=HOSTILE, detail=HOSTILE, diagnosis=HOSTILE)
    names = {"name": HOSTILE, "version": HOSTILE}
    store(results, run(**names), run(fault, day=1, **names), run(day=2, error=HOSTILE, **names))
    return load_history(results)


def outside_code(markdown):
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown, flags=re.DOTALL)


def test_hostile_text_appears_only_as_code(tmp_path):
    history = hostile_history(tmp_path)
    for text in (summary(history), bug_report(history.columns[0].tracks[0], "print('```\\n<img>')")):
        assert "<img" in text
        assert not re.search("<img|@all|\\[a\\]", outside_code(text))
        assert "\x1b" not in text


def test_hostile_text_adds_no_cell_to_the_table(tmp_path):
    rows = [line for line in summary(hostile_history(tmp_path)).splitlines() if line.startswith("|")]
    assert len(rows) == 3
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in rows}) == 1


def test_a_badge_is_well_formed_and_says_its_verdict_in_words(tmp_path):
    image = ElementTree.fromstring(badge(hostile_history(tmp_path).columns[0]))
    assert "broken" in list(image.itertext())
    assert not [element for element in image.iter() if element.tag.endswith("img")]
