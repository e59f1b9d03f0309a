"""PyQUBO is installed only where it has a wheel, and all but the export to it works without it."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

WITHOUT_PYQUBO = """
import sys
sys.modules["pyqubo"] = None
import qdsl
from qdsl.compat.pyqubo import Binary, solve_qubo
H = Binary("a") - 2 * Binary("a") * Binary("b")
assert solve_qubo(H.compile().to_qubo()[0]) == {"a": 1, "b": 1}
qdsl.from_pyqubo(H).compile().to_pyqubo()
"""


@pytest.mark.parametrize(
    ("platform", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.11", True),
        ("darwin", "arm64", "3.13", True),
        ("win32", "AMD64", "3.12", True),
        ("linux", "aarch64", "3.11", False),
        ("win32", "ARM64", "3.12", False),
        ("linux", "x86_64", "3.14", False),
        ("darwin", "arm64", "3.14", False),
    ],
)
def test_pyqubo_is_required_where_it_has_a_wheel(platform, machine, python, has_wheel):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    (pyqubo,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "pyqubo")
    environment = {"sys_platform": platform, "platform_machine": machine, "python_version": python}
    assert pyqubo.marker.evaluate(environment) == has_wheel


def test_only_the_export_needs_pyqubo():
    run = subprocess.run([sys.executable, "-c", WITHOUT_PYQUBO], capture_output=True, text=True)
    assert run.stderr.splitlines()[-1].startswith("ImportError: to_pyqubo needs pyqubo: run `pip install")


def loaded_after(code):
    script = f"import sys, qdsl\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, check=True, text=True
        ).stdout.split()
    )


def test_each_part_is_imported_on_first_use():
    written = "x = qdsl.Binary('x', shape=3); H = x @ [1, 2, 3] + qdsl.Const(x.sum() == 2, weight=9)"
    assert not loaded_after(written) & {"scipy.sparse", "dimod", "qdsl.model"}
    later = {"qdsl.solve", "qdsl.reports", "qdsl.formats", "qdsl.hardware", "sympy", "numba"}
    assert not loaded_after(f"{written}; H.compile().to_bqm()") & later


def test_every_public_name_is_there():
    import qdsl

    assert set(qdsl.__all__) <= set(dir(qdsl))
    assert all(getattr(qdsl, name) for name in qdsl.__all__)
    assert not hasattr(qdsl, "Modell")
