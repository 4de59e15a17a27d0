from itertools import combinations, product

from convform.reports.coverage import Coverage, covering, levels

ROWS = [tuple(f"{name}={bit}" for name, bit in zip("abcd", bits, strict=True)) for bits in product((0, 1), repeat=4)]


def test_counts_equal_those_of_plain_sets():
    rows, coverage = ROWS[:3] + ROWS[9:12], Coverage()
    coverage.add(rows[:2])
    coverage.add(rows[2:])
    wanted = [len({group for row in rows for group in combinations(row, size)}) for size in (1, 2, 3)]
    assert list(coverage.counts().values()) == wanted


def test_a_few_well_chosen_rows_cover_every_pair():
    coverage = Coverage()
    coverage.add([ROWS[position] for position in covering(ROWS, 6)])
    assert len(coverage.pairs()) == 24


def test_numbers_are_cut_into_levels():
    assert levels({"rank": 4, "channels": 3, "stride": 1, "bias": True, "size": 9}) == (
        *("rank=3+", "channels=2-7", "stride=1", "bias=true"),
    )


def test_choosing_among_many_rows_takes_none_twice():
    rows = [(f"a={number % 7}", f"b={number % 11}") for number in range(2501)]
    assert len({rows[position] for position in covering(rows, 90)}) == 77
    assert sorted(covering(rows, 3000)) == list(range(2501))
