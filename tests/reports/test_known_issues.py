import pytest

from convform.adapters.base import KNOWN
from convform.adapters.registry import load_adapter
from convform.oracle import Problem
from convform.oracle.features import features
from convform.reports.accept import as_toml
from convform.reports.conditions import joined, matches, widened
from convform.reports.known import KnownIssuesError, load_known_issues

CLEAN = """\
[[issue]]
id = "dilated-same"
kind = ["shape", "value"]
versions = ">=1.17,<2"
witness = "float32[1,1,7] MaxPool(kernel=[3],dilations=[2],auto_pad=SAME_UPPER)"
[issue.when]
op = "MaxPool"
auto_pad = ["SAME_UPPER", "SAME_LOWER"]
dilation = { min = 2 }
"""


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "known.toml").write_bytes(text.encode())
        return load_known_issues(tmp_path / "known.toml")

    return read


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("MaxPool", "maxpool").replace("SAME_LOWER", " same_lower ").replace("shape", "Shape"),
        CLEAN.replace("kind", "Kind").replace("dilation = { min", "  DILATION  =  {  Min").replace("issue", "Issue"),
        CLEAN.replace("kernel=[3],", " kernel = [ 3 ] , "),
    ],
)
def test_a_file_as_people_save_it_means_the_same(load, typed):
    assert load(typed) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "dilation =",
            "dilatoin =",
            r"known.toml, entry 1 \(dilated-same\): unknown key 'dilatoin'; did you mean dilation",
        ),
        ("kind =", "kinds =", "did you mean kind"),
        ('"shape"', '"shap"', "did you mean shape"),
        ('"MaxPool"', '"MaxPol"', "did you mean MaxPool"),
        ("{ min = 2 }", '"2"', "dilation must be a number"),
        (">=1.17,<2", "1.17 on", "1.17 on"),
        ("[1,1,7]", "[1,1,7", "Cannot read the case"),
        ('id = "dilated-same"', "", "needs 'id'"),
        ("[[issue]]", "format = 2\n[[issue]]", "has format 2"),
        ("[[issue]]", "[[issue]", "line 1"),
        ("[[issue]]", CLEAN + "[[issue]]", "same id"),
        ("[[issue]]", CLEAN.replace("issue", "Issue") + "[[issue]]", "'Issue' and 'issue' are the same key"),
        ("min = 2", "min = 3, max = 2", "no case can match"),
        ("[[issue]]", "[[include]]\n[[issue]]", "needs 'file'"),
    ],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(KnownIssuesError, match=message):
        load(CLEAN.replace(old, new))


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "known.toml").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(KnownIssuesError, match="save it as UTF-8"):
        load_known_issues(tmp_path / "known.toml")


def test_an_issue_applies_only_inside_its_version_range(load):
    (issue,) = load(CLEAN)
    assert [issue.applies_to("any", version) for version in ("1.16", "1.32.0", "2.1")] == [False, True, False]


@pytest.mark.parametrize("path", sorted(KNOWN.glob("*.toml")), ids=lambda path: path.stem)
def test_each_shipped_issue_names_a_rule_and_covers_its_own_witness(path):
    dialect = "torch" if "torch" in path.stem else load_adapter(path.stem).dialect
    for issue in load_known_issues(path):
        assert issue.summary, issue.id
        assert issue.rule, issue.id
        assert issue.covers(issue.kinds[0], features(Problem(issue.witness, dialect))), issue.id


def test_conditions_widen_no_further_than_they_must():
    narrow = {"dtype": ["float16"], "stride": {"min": 3}, "bias": [True]}
    case = {"dtype": "bfloat16", "stride": 2, "bias": True}
    assert not matches(narrow, case)
    assert widened(narrow, case) == {"dtype": ["bfloat16", "float16"], "stride": {"min": 2}, "bias": [True]}
    assert joined(narrow, {"bias": [False], "stride": {"min": 1}, "dtype": ["float16"]}) == {"dtype": ["float16"]}


def test_issues_can_be_included_from_a_neighbouring_file(load, tmp_path):
    (tmp_path / "other.toml").write_text(CLEAN)
    assert load('[[include]]\nfile = "other.toml"\nids = ["dilated-same"]') == load(CLEAN)
    with pytest.raises(KnownIssuesError, match="unknown id '7'"):
        load('[[include]]\nfile = "other.toml"\nids = [7]')
    with pytest.raises(KnownIssuesError, match="unknown key 'include'"):
        load('[[include]]\nfile = "known.toml"')


@pytest.mark.parametrize("path", sorted(KNOWN.glob("*.toml")), ids=lambda path: path.stem)
def test_issues_survive_being_written_out(load, path):
    issues = load_known_issues(path)
    assert repr(load("\n".join(as_toml(issue, issue.backend) for issue in issues))) == repr(issues)
