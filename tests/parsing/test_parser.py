import numpy as np
import pyarrow as pa
import pytest

from umccm.parsing.parser import ValueParser
from umccm.roles.names import names_a_code


def test_plain_columns_are_parsed_without_a_file():
    cells = pa.table({"mass": ["1.200,5 kg", "-999 kg"], "day": ["1/2/2024", "?"]})
    parser = ValueParser(missing=["-999"], dates="day-first")
    columns = parser.read(cells, np.arange(2), {"mass": None, "day": None})
    np.testing.assert_array_equal(columns["mass"], [1200.5, np.nan])
    np.testing.assert_array_equal(columns["day"], np.array(["2024-02-01", "NaT"], "M8"))
    assert (parser.conventions, parser.settings.units) == (
        ["comma", "day-first"],
        {"mass": "kg"},
    )


def test_an_error_calls_a_row_by_the_number_given():
    with pytest.raises(ValueError, match="row 40, column 'x': 'lots'"):
        ValueParser().read(pa.table({"x": ["1", "lots"]}), [7, 40], {"x": "number"})


@pytest.mark.parametrize("texts", [["01234", "99501"], ["250.1", "250.10"]])
def test_a_files_digits_are_codes_only_under_a_name_that_says_so(texts):
    table = pa.table({"ZipCode": texts, "diag_1": texts, "x": texts})
    parser = ValueParser(may_be_ids=names_a_code)
    found = parser.read(table, [1, 2], dict.fromkeys(table.column_names))
    assert found["ZipCode"].distinct.to_pylist() == texts
    assert found["diag_1"].distinct.to_pylist() == texts
    assert found["x"].tolist() == [float(text) for text in texts]


def test_a_mark_for_missing_values_does_not_settle_the_decimal_mark():
    parser = ValueParser(missing=["-999.0"], decimal="comma")
    found = parser.read(pa.table({"x": ["1.234", "-999.0"]}), [1, 2], {"x": None})
    assert found["x"][0] == 1234
