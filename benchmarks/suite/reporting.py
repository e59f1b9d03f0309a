"""Tables in Markdown, from a dict for each run."""

import math
from collections import defaultdict

from contenders import PEERS

DETAILS = (
    "Instance",
    "Column",
    "Bits",
    "Couplings",
    "Range",
    "Seconds",
    "Feasible",
    "Gap",
    "Guarantee",
    "Notes",
)
TIE = 1e-7  # of a gap: the best objectives known are given to about this many digits


def line(cells):
    return f"| {' | '.join(map(str, cells))} |"


def table(header, rows=()):
    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def excess(gap, best):
    if abs(gap) < TIE:
        return "0"
    return f"{float(f'{100 * gap:.2g}'):,g}%" if best else f"{gap:+g}"


def gap(run):
    if "gap" not in run:
        return run["ending"].partition(":")[0]
    if run["gap"] is None:
        return "–"
    return excess(run["gap"], run["best"]) + ("" if run["bits"] else ", by presolve")


def notes(run):
    if run.get("bits") == 0:
        yield "solved by presolve alone"
    elif run.get("couplings") == 0:
        yield "no couplings left"
    if run.get("incumbent_gap") is not None:
        off = run["incumbent_gap"]
        quality = "optimal" if off < TIE else f"{excess(off, run['best'])} off"
        yield f"incumbent {quality} ({run['incumbent']})"
    if run["ending"]:
        yield " ".join(run["ending"].split())[:100]


def details(run):
    formats = {"bits": ",", "couplings": ",", "range": ".1e", "seconds": ".2f", "feasible": ".0%"}
    figures = [format(run[key], spec) if key in run else "" for key, spec in formats.items()]
    ending = gap(run) if "gap" in run else "", run.get("guarantee", ""), "; ".join(notes(run))
    return line([run["instance"], run["column"], *figures, *ending])


def summary(runs):
    grid = defaultdict(dict)
    for run in runs:
        grid[run["instance"]][run["column"]] = run
    columns = list(dict.fromkeys(run["column"] for run in runs))
    gaps = [
        [name, *(gap(row[each]) if each in row else "" for each in columns)] for name, row in grid.items()
    ]
    parts = ['Best gap; "–" is nothing feasible.', table(["Instance", *columns], gaps)]
    parts += bits_saved(grid, [each for each in ("feasible", "optimum") if each in columns])
    if set(PEERS) & set(columns):
        parts += [losses(grid, each) for each in ("compile", "feasible", "optimum") if each in columns]
    return "\n\n".join(parts)


def bits_saved(grid, columns):
    totals = defaultdict(lambda: [0] * (1 + len(columns)))
    for row in grid.values():
        bits = [row.get(each, {}).get("bits") for each in ("compile", *columns)]
        if columns and None not in bits:
            family = row["compile"]["family"]
            totals[family] = list(map(sum, zip(totals[family], bits, strict=True)))
    rows = [
        [family, f"{before:,}", *(f"{each:,} ({1 - each / before:.0%} saved)" for each in after)]
        for family, (before, *after) in totals.items()
    ]
    return ["Bits, by family.", table(["Family", "compile", *columns], rows)] if rows else []


def losses(grid, column):
    def figures(run):
        return run.get("bits", math.inf), math.inf if run.get("gap") is None else run["gap"]

    def beats(peer, ours):
        (bits, gap), (our_bits, our_gap) = figures(peer), figures(ours)
        return bits < our_bits and (gap < our_gap - TIE or our_gap == math.inf)

    lost = [
        f"{name} ({peer})"
        for name, row in grid.items()
        for peer in PEERS
        if peer in row and column in row and beats(row[peer], row[column])
    ]
    return f"Where `{column}` matches a peer in neither bits nor gap: {', '.join(lost) or 'nowhere'}."
