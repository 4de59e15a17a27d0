import pytest

from convform.oracle.notation import parse_case
from convform.oracle.problem import Problem
from convform.reports.records import Evidence
from convform.reports.site.picture import picture
from tests.reports.made_runs import finding


def drawn(case, wrong, output="y"):
    problem = Problem(parse_case(case))
    value = problem.solve(problem.context())[output].value
    tensor, texts = f"float32[{','.join(map(str, value.shape))}]", [f"{number:g}" for number in value.ravel()]
    found = picture(finding(case=case, evidence=Evidence(output, tensor, tensor, texts, texts, [wrong])), "onnx")
    return found, texts[wrong]


def cells(grid):
    return [cell for row in grid.rows.values() for cell in row]


@pytest.mark.parametrize(
    ("case", "wrong", "window", "padding"),
    [
        ("float32[1,1,4] MaxPool(kernel=[2],dilations=[2],auto_pad=SAME_UPPER)", 0, "0_-1 0_1", "0_-1 0_4"),
        ("float32[1,1,3] MaxPool(kernel=[2],strides=[2],ceil_mode=true)", 1, "0_2 0_3", "0_3"),
        ("float32[1,1,2,2] Conv(kernel=[1,2],pads=[0,0,0,1])", 3, "1_1 1_2", "0_2 1_2"),
        ("float32[1,1,3] ConvTranspose(kernel=[3],strides=[2])", 2, "0_0 0_1", ""),
        ("float32[3] Pad(pads=[2,0],mode=reflect)", 0, "2", "-2 -1"),
        ("float32[3] Pad(pads=[1,-1])", 0, "-1", "-1"),
        ("float32[1,1,2] Pad(pads=[0,0,1,0,0,0]) MaxPool(kernel=[2])", 0, "0_0 0_1", "0_0"),
        ("float32[1,1,4] MaxPool(kernel=[2]) Slice(crops=[1,0])", 0, "0_1 0_2", ""),
        ("float32[1,1,5] AdaptiveMaxPool(output_size=[2])", 1, "0_2 0_3 0_4", ""),
    ],
)
def test_the_window_of_the_wrong_output_is_marked(case, wrong, window, padding):
    found, _ = drawn(case, wrong)
    assert " ".join(cell.place for cell in cells(found.source) if cell.chosen) == window
    assert " ".join(cell.place for cell in cells(found.source) if cell.padding) == padding
    assert [cell.reads for cell in cells(found.outputs["Got"]) if cell.wrong] == [window]


def test_a_large_input_is_cut_to_the_window_and_its_plane():
    found, expected = drawn("float32[2,2,3,12,40] MaxPool(kernel=[1,3,3],strides=[1,4,8])", 178)
    assert len(cells(found.source)) == 8 * 16
    assert max(float(cell.text) for cell in cells(found.source) if cell.chosen) == float(expected)


def test_a_gradient_goes_through_the_windows_the_other_way():
    found, _ = drawn("float32[1,1,4] AveragePool(kernel=[2]) gradients=[x]", 1, "dx")
    assert [cell.place for cell in cells(found.source) if cell.chosen] == ["0_0", "0_1"]
