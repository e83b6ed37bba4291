import pytest

from mmncd.files.spreadsheets import may_become


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        *[("1-2", saved) for saved in ("2-Jan", "01-Feb", "Jan-02", "02. Jan", "1/2/2026", "2026-01-02", "1月2日")],
        ("2-10", "02. Okt"),
        ("3/4", "03/04/26"),
        ("SEPT2", "2-Sep"),
        ("MARCH1", "1-Mar"),
        ("2024-05", "May-24"),
        ("2024-05-06", "5/6/2024"),
        ("3:45", "03:45:00 AM"),
        ("1.10", "1.1"),
        ("1.10", "1,1"),
        ("1.10", "01. Okt"),
        ("001", "1"),
        ("50%", "50.00%"),
        ("2310009E13", "2.31E+19"),
        ("4006381333931", "4.00638E+12"),
    ],
)
def test_what_spreadsheets_do(written, saved):
    assert may_become(written, saved)


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        *[("1-2", saved) for saved in ("1-3", "2-1", "3-Jan", "cat", "", "1-2b", "cat 2", "new_02", "1-2-3")],
        ("12", "13"),
        ("2024-05-06", "2024-06-05"),
        ("12", "10"),
        ("1.10", "1.11"),
        ("1.1", "1.1.2"),
        ("4006381333931", "4006381333930"),
        ("new_01", "1"),
        ("may", "5"),
    ],
)
def test_what_only_a_person_does(written, saved):
    assert not may_become(written, saved)
