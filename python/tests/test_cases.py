"""Where cases come from."""

from decimal import Decimal
from typing import Any

import numpy
import pandas
import polars
import pyarrow.parquet  # type: ignore[import-untyped]
import pytest
from support import column

import trialrun


@pytest.mark.parametrize(
    "read",
    [
        pandas.read_parquet,
        lambda path: pandas.read_parquet(path, dtype_backend="pyarrow"),
        lambda path: pandas.read_parquet(path).set_index("id"),
        lambda path: pandas.read_parquet(path).to_dict("records"),
        polars.read_parquet,
        pyarrow.parquet.read_table,
    ],
)
def test_a_frame_from_parquet_gives_plain_values(read: Any) -> None:
    columns = {
        "id": [7, 8],
        "trials": [2, None],
        "tags": [["a"], []],
        "count": pandas.array([1, None], dtype="Int64"),
        "text": ["é", None],
        "at": pandas.to_datetime(["2026-01-02T03:04:05Z", "NaT"]),
        "nested": [{"scores": [0.5, numpy.nan]}, None],
        "price": [Decimal("1.50"), None],
    }
    pandas.DataFrame(columns).to_parquet("cases.parquet")
    result = trialrun.run(dict, read("cases.parquet"))
    first = {
        "id": 7,
        "trials": 2,
        "tags": ["a"],
        "count": 1,
        "text": "é",
        "at": "2026-01-02T03:04:05+00:00",
        "nested": {"scores": [0.5, None]},
        "price": "1.50",
    }
    assert column(result, "input") == [first, first, dict.fromkeys(columns) | {"id": 8, "tags": []}]
    assert pandas.DataFrame(result.rows())["case"].tolist() == ["7", "7", "8"]


def test_numpy_values_come_from_a_generator() -> None:
    times = numpy.array(["2026-01-02T03:04:05", "NaT"], dtype="datetime64[ns]")
    values = [numpy.float32("nan"), numpy.bool_(True), times, times[1]]
    result = trialrun.run(lambda case: case["n"], ({"n": value} for value in values))
    assert column(result, "output") == [None, True, ["2026-01-02T03:04:05.000000000", None], None]


@pytest.mark.parametrize(
    ("cases", "kind", "message"),
    [
        ([], ValueError, "there are no cases"),
        ({"n": [1, 2]}, TypeError, "cases is one dict"),
        ([{}, {"image": b""}], ValueError, r"cases\[1\]\['image'\] is of type bytes"),
        ([{"n": float("inf")}], ValueError, r"cases\[0\]\['n'\] is inf"),
        ([{"id": "a"}, {"id": "a"}], trialrun.RunError, '"a"'),
        ("missing.jsonl", trialrun.RunError, "missing.jsonl"),
    ],
)
def test_bad_cases_are_refused(cases: Any, kind: type[Exception], message: str) -> None:
    with pytest.raises(kind, match=message):
        trialrun.run(dict, cases)
