"""Each model of the gallery runs as a user would run it, and reaches an answer that is known without qdsl."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

GALLERY = Path(__file__).resolve().parent.parent / "examples" / "gallery"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name, folder=GALLERY: runpy.run_path(str(folder / f"{name}.py"), run_name="__main__")


def test_roster(run):
    found = run("roster")
    roster, pay, need, available = (found[each] for each in ("roster", "pay", "need", "available"))
    assert list(need.index) != list(roster.index) and list(available.columns) != list(roster.columns)
    assert list(roster.index) == list(pd.date_range("2027-03-01", periods=7))
    for (date, shift), least in need.stack().items():
        assert (roster.loc[date] == shift).sum() >= least
    worked = [(date, name, shift) for (date, name), shift in roster.stack().items() if shift != "off"]
    assert all(available.at[date, name] for date, name, _ in worked)
    for name in roster:
        week = "".join(shift[0] for shift in roster[name])
        assert "nm" not in week and max(map(len, week.split("o"))) <= 3
    # CP-SAT and linopy prove this optimum in benchmarks/modelling.
    assert sum(pay.at[name, shift] for _, name, shift in worked) == found["best"].objective == 3325


def test_roster_reads_files_with_crlf_and_a_bom_alike(run, tmp_path):
    reading, _ = (GALLERY / "roster.py").read_text("utf-8").split("# Model\n")
    (tmp_path / "roster.py").write_text(reading, "utf-8")
    for path in GALLERY.glob("roster_*.csv"):
        (tmp_path / path.name).write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    found = run("roster", tmp_path)
    for name in ("pay", "need", "available"):
        plain = pd.read_csv(GALLERY / f"roster_{name}.csv", index_col=0, parse_dates=name != "pay")
        pd.testing.assert_frame_equal(found[name], plain)


def test_sudoku(run):
    found = run("sudoku")
    grid, given = found["grid"], found["given"]
    boxes = [grid[i : i + 3, j : j + 3].ravel() for i in (0, 3, 6) for j in (0, 3, 6)]
    assert all(sorted(group) == list(range(1, 10)) for group in [*grid, *grid.T, *boxes])
    assert np.count_nonzero(grid == given) == np.count_nonzero(given) == 30


def test_job_shop(run):
    found = run("job_shop")
    start, machine = found["schedule"], found["machine"]
    end = start + found["duration"]
    assert start.min() >= 0 and (end[:, :-1] <= start[:, 1:]).all()
    for k in range(6):
        steps = sorted(zip(start[machine == k], end[machine == k], strict=True))
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(steps))
    assert end.max() == found["best"].objective == 55


def test_best_subset(run):
    found = run("best_subset")
    X, y, w = found["X"], found["y"], found["coefficients"]
    grid = np.array(list(itertools.product(np.arange(-30, 31) / 10, repeat=3)))
    subsets = [X[:, columns] for columns in itertools.combinations(range(8), 3)]
    least = y @ y + min(np.einsum("ij,ij->i", grid @ (A.T @ A) - 2 * y @ A, grid).min() for A in subsets)
    assert np.count_nonzero(w) == 3
    assert ((X @ w - y) ** 2).sum() == pytest.approx(least) == found["best"].objective


def test_portfolio(run):
    found = run("portfolio")
    mean, minimum, covariance = (found[each].to_numpy() for each in ("mean", "minimum", "covariance"))
    budget, target = found["budget"], found["target"]
    cuts = np.array(list(itertools.combinations_with_replacement(range(budget + 1), len(mean) - 1)))
    units = np.diff(cuts, prepend=0, append=budget)  # every way to split the budget
    units = units[units @ mean >= target * budget]
    risk = np.einsum("ki,ij,kj->k", units, covariance, units)
    in_lots = ((units == 0) | (units >= minimum)).all(axis=1)
    assert risk.min() < risk[in_lots].min() == found["best"].objective
    assert found["holdings"].tolist() == units[in_lots][risk[in_lots].argmin()].tolist()
