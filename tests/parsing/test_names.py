import pytest

from umccm.parsing.merging import merged_note
from umccm.parsing.names import find, matches

NAMES = ["Net Income", "net_income", "Age"]


def test_a_name_that_could_mean_two_columns_matches_neither():
    assert matches(["NET INCOME", "age"], NAMES) == {"age": "Age"}
    with pytest.raises(ValueError, match="no column 'NET INCOME'"):
        find("NET INCOME", NAMES)


def test_an_exact_match_leaves_the_other_spelling_to_the_other_name():
    found = matches(["NET INCOME", "net_income"], NAMES)
    assert found == {"NET INCOME": "Net Income", "net_income": "net_income"}


def test_a_note_on_long_spellings_closes_its_quotes():
    rare, usual = (
        "Motoring Technical Training Institute",
        "MOTORING Technical Training Institute",
    )
    assert merged_note("x", {rare: usual}).endswith(f"{rare!r} as {usual!r}")
