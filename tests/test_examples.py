"""Each example runs as a user would run it, and must show what it says that it shows."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, plots=False):
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").exists() == plots
        return names

    yield run
    plt.close("all")


def test_clustering(run):
    found = run("clustering", plots=True)
    assert found["best"].feasible and found["inertia"]["QUBO"] < 1.02 * 78.85
    assert found["inertia"]["k-means"] == pytest.approx(78.85, abs=0.01)


def test_binary_clustering(run):
    assert max(run("binary_clustering", plots=True)["ratios"]) < 1.02


def test_relu_derivation(run):
    found = run("relu_derivation", plots=True)
    derived, *others = found["errors"]
    assert derived < 1e-9 < 0.05 < min(others)
    for error, model in zip(found["errors"], found["models"].values(), strict=True):
        assert error <= model.guarantee.error + 1e-9


def test_relu_trial_and_error(run):
    errors = run("relu_trial_and_error", plots=True)["errors"]
    for (name, trial), (found, allowed) in errors.items():
        assert found <= allowed + 1e-9
        assert trial.startswith("derived") or found > 4 * errors[name, "derived M and range"][0]


def test_sampler_loop(run):
    gaps = run("sampler_loop", plots=True)["gaps"]
    assert gaps["in the loop"] < 0.01 and max(gaps["tightened"], gaps["tuned"]) < 0.03
    assert min(gaps.get("one QUBO", np.inf), gaps.get("noise in the loop", np.inf)) > 0.1


def test_weight_sweep(run):
    swept = run("weight_sweep", plots=True)["swept"]
    success = swept.to_pandas().pivot(index="pick eight", columns="precision", values="success")
    assert 1 < success[12].idxmax() < swept.derived["pick eight"] / 2
    assert success[12].max() > 0.3 > 0.02 > success[12].iloc[[0, -1]].max()
    assert success[6].mean() < success[12].mean()


def test_lasso(run):
    found = run("lasso")
    assert found["optimum"] <= found["best"].objective < 1.001 * found["optimum"]
    assert np.array_equal(found["best"][found["w"]] == 0, found["reference"] == 0)


def test_relu_penalty(run):
    solved, enumerated = zip(*run("relu_penalty")["costs"], strict=True)
    assert solved == pytest.approx(enumerated) and len(set(enumerated)) == 3


def test_robust_classifier(run):
    accuracy = run("robust_classifier", plots=True)["accuracy"]
    assert accuracy["q-loss"] > 0.97 and accuracy["hinge"] < 0.9


def test_network_input(run):
    found = run("network_input")
    assert -found["best"].objective == pytest.approx(found["outputs"].max())
    assert found["model"].guarantee.exact


def test_tutorial(run):
    found = run("tutorial")
    assert found["best"].objective == found["exact"].best.objective < found["forced"].objective
    assert found["cheap"][found["excess"]] > found["best"][found["excess"]]
