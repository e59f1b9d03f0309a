"""Eight models in qdsl, CP-SAT and linopy: check that their optima agree, and count their lines.

python benchmarks/modelling [an interpreter that has ortools, linopy and pyscipopt]
"""

import argparse
import ast
import importlib
import inspect
import io
import json
import math
import subprocess
import sys
import tempfile
import textwrap
import tokenize
from pathlib import Path

import data

HERE = Path(__file__).resolve().parent
NAMES = [*data.IN_GALLERY, *data.OTHERS]
PEERS = {"cpsat": "CP-SAT", "linopy": "linopy"}
LAYOUT = {tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT}


def source(tool, name):
    """An example's "Model" section, or a function's body less its docstring and its return."""
    if tool == "qdsl" and name in data.IN_GALLERY:
        return data.sections(name)[1]
    text = (HERE / f"with_{tool}.py").read_text("utf-8")
    function = next(each for each in ast.parse(text).body if getattr(each, "name", None) == name)
    body = function.body[bool(ast.get_docstring(function)) : -1]
    return textwrap.dedent("\n".join(text.splitlines()[body[0].lineno - 1 : body[-1].end_lineno]))


def size(code):
    """Lines and tokens, without blanks and comments."""
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    tokens = [each for each in tokens if each.string.strip() and each.type not in LAYOUT]
    return len({each.start[0] for each in tokens}), len(tokens)


def call(function):
    names = data.load(function.__name__)
    return function(*(names[each] for each in inspect.signature(function).parameters))


def peer(tool, path):
    """Runs in the peer's interpreter. The optima go to a file, since solvers write to standard output."""
    module = importlib.import_module(f"with_{tool}")
    lacks = getattr(module, "lacks", lambda name: False)
    optima = {name: float(call(getattr(module, name))[0]) for name in NAMES if not lacks(name)}
    Path(path).write_text(json.dumps(optima))


def optima_of(tool, python):
    """Each peer has a process of its own, as ortools and highspy each bring a copy of HiGHS."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "optima.json"
        run = subprocess.run([python, HERE, "--peer", tool, path], capture_output=True, text=True)
        if run.returncode:
            sys.exit(f"{PEERS[tool]} failed in {python}:\n{run.stderr[-2000:]}")
        return json.loads(path.read_text())


def ours(name):
    """The objective that the model reaches as it is written, and its H."""
    if name in data.OTHERS:
        return call(getattr(importlib.import_module("with_qdsl"), name))[:2]
    names = {"__file__": str(data.GALLERY / f"{name}.py")}
    exec("".join(data.sections(name)[:2]), names)
    return names["best"].objective, names["H"]


def by_highs(model):
    from qdsl import QdslError

    try:
        result = model.solve("highs", time_limit=60)
    except QdslError as error:
        print(error, file=sys.stderr)
        return "refused"
    return f"{result.best.objective:g}, {'proven' if result.optimal else 'unproven'}"


def gap(model, optimum):
    best = model.solve(seed=0).best
    return f"{abs(best.objective - optimum) / (abs(optimum) or 1):.1%}" if best.feasible else "infeasible"


def main(python):
    optima = {tool: optima_of(tool, python) for tool in PEERS}
    print("| Model | qdsl | CP-SAT | linopy | Optimum | Bits | Built-in solver's gap | HiGHS |")
    print("|---|" + "--:|" * 7)
    for name in NAMES:
        objective, H = ours(name)
        found = {PEERS[tool]: optima[tool][name] for tool in PEERS if name in optima[tool]}
        if not all(math.isclose(objective, each, rel_tol=1e-5, abs_tol=1e-6) for each in found.values()):
            sys.exit(f"{name}: qdsl reaches {objective}, but the peers reach {found}")
        cells = ["{} ({})".format(*size(source("qdsl", name)))]
        for tool in PEERS:
            cells.append(
                "{} ({})".format(*size(source(tool, name))) + ", not run" * (name not in optima[tool])
            )
        model = H.compile()
        cells += [f"{objective:g}", f"{model.num_variables:,}", gap(model, objective), by_highs(model)]
        print(f"| {name.replace('_', ' ').capitalize()} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", nargs="?", default=sys.executable, help="the peers' interpreter")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    peer(*args.peer) if args.peer else main(args.python)
