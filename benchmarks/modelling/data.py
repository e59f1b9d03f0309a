"""The data of each model, and the gallery's sections. The peers import this too, so it needs no qdsl."""

import re
from pathlib import Path

import numpy as np

GALLERY = Path(__file__).resolve().parents[2] / "examples" / "gallery"


def sections(name):
    """An example's data, model and report."""
    return re.split(r"^# (?:Model|Report)\n", (GALLERY / f"{name}.py").read_text("utf-8"), flags=re.M)


def example(name):
    names = {"__file__": str(GALLERY / f"{name}.py")}
    exec(re.sub(r"^from qdsl import .*", "", sections(name)[0], flags=re.M), names)
    return names


def facilities():
    """Each of 12 customers is served by one of 5 sites, which costs rent if open and has a capacity."""
    rng = np.random.RandomState(1)
    return {
        "cost": rng.randint(5, 60, size=(12, 5)),
        "demand": rng.randint(2, 10, size=12),
        "rent": rng.randint(40, 100, size=5),
        "capacity": rng.randint(20, 36, size=5),
    }


def tour():
    """The shortest round trip through 10 cities."""
    points = np.random.RandomState(2).randint(0, 100, size=(10, 2))
    return {"distance": np.linalg.norm(points[:, None] - points, axis=2).round().astype(int), "n": 10}


def lot_sizing():
    """Meet 10 weeks' demand from an empty store, paying for each week of production and each unit stored."""
    demand = np.random.RandomState(3).randint(2, 16, size=10)
    return {"demand": demand, "capacity": 30, "setup": 40, "holding": 2}


IN_GALLERY = ["roster", "sudoku", "job_shop", "best_subset", "portfolio"]
OTHERS = {each.__name__: each for each in (facilities, tour, lot_sizing)}


def load(name):
    return OTHERS[name]() if name in OTHERS else example(name)
