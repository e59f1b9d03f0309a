"""Dates, times and durations as labels, in both kinds of file."""

import json
import re
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import qdsl
from qdsl import Binary, Integer, QdslError
from qdsl.formats.labels import from_json, to_json

pd = pytest.importorskip("pandas")

PARIS = ZoneInfo("Europe/Paris")
LABELS = [
    date(2024, 2, 29),
    datetime(2024, 2, 29),
    datetime(1, 1, 1, 1, 2, 3, 4),
    datetime(2024, 3, 1, tzinfo=UTC),
    datetime(2024, 3, 1, tzinfo=timezone(timedelta(hours=-3, seconds=7))),
    datetime(2024, 10, 27, 2, 30, tzinfo=PARIS),
    datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
    time(9, 30, 0, 5),
    time(9, tzinfo=UTC),
    timedelta.max,
    timedelta(microseconds=-1),
    np.datetime64("2024-03"),
    np.datetime64("2024-03-01"),
    np.datetime64("2024-03-01T00:00:00.000000001"),
    np.datetime64(7, "15m"),
    np.timedelta64(5, "ns"),
    np.timedelta64(-2, "D"),
    pd.Timestamp("2024-03-01"),
    pd.Timestamp("2024-03-01 00:00:00.000000001"),
    pd.Timestamp("2024-10-27 01:30:00.000000001", tz="UTC").tz_convert(PARIS),
    pd.Timedelta(1, "ns"),
    pd.Timedelta(days=3),
    pd.Period("2024-03-04", "W"),
    pd.Interval(0.5, 2, "left"),
    ("shift", date(2024, 3, 1), frozenset({np.datetime64(1, "ns"), np.datetime64(2, "ns")})),
]


@pytest.mark.parametrize("label", LABELS, ids=lambda label: type(label).__name__)
def test_a_label_comes_back_and_is_found(label, tmp_path):
    a, b = Binary(label), Binary("b")
    model = (2 * a * b - 3 * a).compile()
    model.save(tmp_path / "saved")
    model.write_qubo(tmp_path / "text")
    for loaded in (qdsl.load(tmp_path / "saved"), qdsl.read_qubo(tmp_path / "text").compile()):
        (back,) = set(loaded.variables) - {"b"}
        assert (back, hash(back), type(back)) == (label, hash(label), type(label))
        assert not isinstance(label, datetime) or back.utcoffset() == label.utcoffset()
        best = loaded.decode({label: 1, "b": 0}).best
        assert (best[a], best[Binary(back)], best.objective) == (1, 1, -3)


def test_a_number_named_by_a_timestamp(tmp_path):
    n = Integer(pd.Timestamp("2024-03-01", tz=PARIS), 0, 5)
    ((n - 4) ** 2).compile().save(tmp_path / "saved")
    model = qdsl.load(tmp_path / "saved")
    assert model.decode(model.encode({n: 4})).best[n] == 4 and model.fix({n: 1}).to_qubo() == ({}, 9)


@pytest.mark.parametrize(
    "label",
    [
        pd.NaT,
        np.datetime64("NaT", "s"),
        (1, np.timedelta64("NaT", "s")),
        datetime(2024, 3, 31, 2, 30, tzinfo=PARIS),  # the clocks skipped it
        type("date", (), {})(),
    ],
    ids=["NaT", "datetime64", "timedelta64", "skipped", "namesake"],
)
def test_a_label_that_would_not_come_back(label):
    with pytest.raises(QdslError, match="cannot be stored"):
        to_json(label)


@pytest.mark.parametrize(
    "stored",
    [
        {"date": 3},
        {"datetime64": ["NaT", "s"]},
        {"datetime64": [1, "later"]},
        {"timedelta": [10**12]},
        {"Timestamp": "NaT"},
        {"frozenset": "ab"},
        {"date": "2024-03-01", "time": "09:00"},
    ],
    ids=str,
)
def test_what_is_no_label(stored):
    with pytest.raises(ValueError, match="not a label"):
        from_json(stored)


def test_a_zone_that_the_reader_lacks():
    assert from_json({"datetime": "2024-03-01T01:00:00+01:00[No/Where]"}) == datetime(2024, 3, 1, tzinfo=UTC)


def test_a_timestamp_without_pandas(tmp_path, monkeypatch):
    model = Binary(pd.Timestamp("2024-03-01")).compile()
    model.save(tmp_path / "saved")
    model.write_qubo(tmp_path / "text")
    monkeypatch.setitem(sys.modules, "pandas", None)
    for read, name in ((qdsl.load, "saved"), (qdsl.read_qubo, "text")):
        with pytest.raises(QdslError, match=f"{name}(, line 2: it)? has a .* install pandas"):
            read(tmp_path / name)


def test_the_manual_spells_each_kind_of_label():
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(.+)` \| `([\[{].+)` \|$", page, re.MULTILINE)
    assert len(rows) == 13
    for source, text in rows:
        assert to_json(eval(source)) == json.loads(text)
