"""Each example of going in or out prints the optimum."""

import runpy
from pathlib import Path

import pytest

OUTPUTS = {
    "from_pyqubo": "take [1 0 1 0] for -16\n",
    "to_pyqubo": "take [1, 0, 1, 0] for -16\n",
    "from_dimod": "[(0, 0), (0, 1), (1, 0), (1, 1)] is cut off by 2 edges\n",
    "to_dimod": "BQM: [1 2] for -13\nCQM: [1 2] for -13\n",
    "qiskit": "take [1 0 1 0] for -16\n",
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_example(name, capsys):
    if "pyqubo" in name:
        pytest.importorskip("pyqubo")
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"interop_{name}.py"))
    assert capsys.readouterr().out == OUTPUTS[name]
