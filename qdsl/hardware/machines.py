"""Machines, as data: what each can hold, and where the figures come from."""

from __future__ import annotations

import difflib
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.hardware.graphs import DWAVE_FAMILIES, Graph
from qdsl.language.variables import positive_integer

MAX_BITS = 128

_PUBLISHED = "qdsl.published"

Range = tuple[float, float]


def checked_bits(bits: Any, name: str = "bits") -> int:
    if not isinstance(bits, numbers.Integral) or not 2 <= int(bits) <= MAX_BITS:
        raise QdslError(f"{name} counts the sign, and is a whole number from 2 to {MAX_BITS}, not {bits!r}")
    return int(bits)


def top(bits: int) -> float:
    """The largest magnitude of a signed integer."""
    return 2.0 ** (bits - 1) - 1


def _pair(value: Any, name: str) -> Range:
    try:
        first, second = map(float, value)
    except (TypeError, ValueError):
        raise QdslError(f"{name} must be a pair of numbers, not {value!r}") from None
    if not np.isfinite([first, second]).all():
        raise QdslError(f"{name} must be finite, not {value!r}")
    return first, second


class _Couplers:
    """``Machine.graph``: the one that was given, or else that of its topology, which is slow to list.

    ``dataclasses.replace`` reads it, so it is None where the package that lists it is missing.
    """

    def __get__(self, machine: Machine | None, owner: type) -> Any:
        given = None if machine is None else vars(machine).get("graph")
        if machine is None or given is not None or not machine.topology:
            return given
        try:
            import networkx  # type: ignore[import-untyped]

            if (published := Graph.published(machine.topology)) is None:
                return None
        except ImportError:
            return None
        published.networkx.graph[_PUBLISHED] = id(published.networkx)
        return networkx.freeze(published.networkx)  # every machine of its topology shares it

    def __set__(self, machine: Machine, graph: Any) -> None:
        if graph is not None:
            import networkx

            if not isinstance(graph, networkx.Graph) or graph.is_directed() or not len(graph):
                raise QdslError(f"graph is an undirected NetworkX graph with nodes, not {graph!r:.80}")
        # dataclasses.replace hands back what it read, and may be changing the topology.
        is_read = machine.topology and graph is not None and graph.graph.get(_PUBLISHED) == id(graph)
        vars(machine)["graph"] = None if is_read else graph


@dataclass(frozen=True, eq=False, repr=False)
class Machine:
    """What a machine's coefficients can be. Describe it in one of three ways.

    - Integers: ``bits``, sign included, and ``field_bits`` if the linear terms have another width.
    - Floats: ``float_bits``, the width of the significand (24 for float32).
    - Analog: ``h_range``, ``j_range`` and ``noise``, the standard deviation of the error, as one number or
      as a pair for h and J. ``coupling_range`` limits the signed sum of a qubit's couplings, or that of
      each of its two groups if ``per_group``.

    ``vartype`` is the form that the machine takes. ``size`` is the most variables that it holds. Unless it
    couples every pair, ``graph`` is a NetworkX graph of its couplers, or ``topology`` names one, such as
    ``("king", 16, 16)`` or ``("pegasus", 16)``.

    >>> from qdsl import Machine, Spin
    >>> mine = Machine("my chip", bits=5, field_bits=8)
    >>> s = Spin("s", shape=2)
    >>> (100 * s[0] + s[0] * s[1]).compile().precision(mine).lost
    0
    >>> Machine.named("advantage").h_range
    (-4.0, 4.0)
    """

    name: str
    bits: int | None = None
    field_bits: int | None = None
    float_bits: int | None = None
    h_range: Range | None = None
    j_range: Range | None = None
    noise: Any = None
    coupling_range: Range | None = None
    per_group: bool = False
    vartype: str = "SPIN"
    topology: tuple[Any, ...] = ()
    source: str = "described by the user"
    second_hand: tuple[str, ...] = ()  # the fields whose figures were not checked with the maker
    size: int | None = None
    graph: Any = _Couplers()

    def __post_init__(self) -> None:
        analog = [each is not None for each in (self.h_range, self.j_range, self.noise)]
        kinds = (self.bits is not None) + (self.float_bits is not None) + any(analog)
        if kinds != 1 or any(analog) != all(analog):
            raise QdslError(
                f"the machine {self.name!r} needs just one of: bits; float_bits; h_range, j_range and noise"
            )
        if self.field_bits is not None and self.bits is None:
            raise QdslError(f"the machine {self.name!r} has field_bits, which needs bits too")
        if self.vartype not in ("SPIN", "BINARY") or (self.analog and self.vartype != "SPIN"):
            raise QdslError(f"vartype is 'SPIN', or 'BINARY' for a digital machine, not {self.vartype!r}")
        if self.size is not None:
            object.__setattr__(self, "size", positive_integer(self.size, "size"))
        topology = (self.topology,) if isinstance(self.topology, str) else tuple(self.topology)
        object.__setattr__(self, "topology", topology)
        for side in topology[1:] if topology and topology[0] in ("king", *DWAVE_FAMILIES) else ():
            positive_integer(side, f"a side of a {topology[0]} graph")
        for name in ("bits", "field_bits", "float_bits"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checked_bits(getattr(self, name), name))
        for name in ("h_range", "j_range", "coupling_range"):
            if getattr(self, name) is not None:
                lower, upper = _pair(getattr(self, name), name)
                if not lower < 0 < upper:
                    raise QdslError(f"{name} must run from below 0 to above it, not from {lower} to {upper}")
                object.__setattr__(self, name, (lower, upper))
        if self.analog:
            noise = _pair((self.noise,) * 2 if isinstance(self.noise, numbers.Real) else self.noise, "noise")
            if min(noise) < 0:
                raise QdslError(f"noise is a standard deviation, so it cannot be {self.noise!r}")
            object.__setattr__(self, "noise", noise)

    # The generated methods would list a published graph, only to print or compare it.
    def __repr__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if value not in (None, (), False)}
        return f"Machine({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def analog(self) -> bool:
        """Whether it blurs coefficients with noise, where a digital machine rounds them."""
        return self.noise is not None

    @staticmethod
    def names() -> list[str]:
        """The machines in the table.

        >>> Machine.names()[:2]
        ['advantage', 'advantage2']
        """
        return list(MACHINES)

    @staticmethod
    def named(name: str) -> Machine:
        """A machine from the table. Case does not matter.

        >>> Machine.named("hitachi-asic").bits
        4
        """
        key = name.lower().replace("_", "-").replace(" ", "-")
        if key not in MACHINES:
            near = difflib.get_close_matches(key, MACHINES, n=len(MACHINES), cutoff=0)
            raise QdslError(f"no machine is named {name!r}: choose from {near}, or describe a Machine")
        return MACHINES[key]


def changed(machine: Machine, **fields: Any) -> Machine:
    """``dataclasses.replace``, without listing a published graph."""
    return Machine(**vars(machine) | fields)


def graph_of(machine: Machine) -> Graph | None:
    given = vars(machine).get("graph")
    return Graph.published(machine.topology) if given is None else Graph.of(given)


# The upper ends of what D-Wave plots for its 2X, an older processor: no later figures were found.
NOISE = (0.025, 0.015)
NOISE_SOURCE = "noise from D-Wave's plots for the older 2X"


def _hitachi(name: str, side: int, **width: Any) -> Machine:
    return Machine(
        name,
        **width,
        topology=("king", side, side),
        size=side**2,
        source="width from Hitachi's Web API v2 reference; graph from Fixstars Amplify's v1 manual",
        second_hand=("topology", "size"),
    )


MACHINES = {
    machine.name: machine
    for machine in (
        Machine(
            "advantage",
            h_range=(-4, 4),
            j_range=(-2, 1),
            coupling_range=(-18, 15),
            noise=NOISE,
            topology=("pegasus", 16),
            size=5640,
            source=f"ranges from dwave-system 1.36; graph from dwave-graphs, with no defects; {NOISE_SOURCE}",
            second_hand=("noise",),
        ),
        Machine(
            "advantage2",
            h_range=(-6, 6),
            j_range=(-2, 1),
            coupling_range=(-13, 10),
            per_group=True,
            noise=NOISE,
            topology=("zephyr", 12),
            size=4800,
            source="coupling sums from D-Wave's documentation; sources disagree on h; graph from "
            f"dwave-graphs, with no defects; {NOISE_SOURCE}",
            second_hand=("h_range", "j_range", "noise", "size"),
        ),
        Machine(
            "fujitsu-da1",
            bits=16,
            field_bits=26,
            vartype="BINARY",
            size=1024,
            source="Emergent Mind's summary of Aramon et al. (2018)",
            second_hand=("bits", "field_bits", "size"),
        ),
        Machine(
            "fujitsu-da3",
            bits=64,
            field_bits=76,
            vartype="BINARY",
            size=100_000,
            source="size from Fujitsu's Digital Annealer user's guide; widths from reports on it",
            second_hand=("bits", "field_bits"),
        ),
        _hitachi("hitachi-asic", 384, bits=4),
        _hitachi("hitachi-gpu", 512, bits=32),
        _hitachi("hitachi-gpu-float", 512, float_bits=24),
        Machine(
            "toshiba-sqbm",
            float_bits=24,
            vartype="BINARY",
            size=10_000_000,
            source="size from Toshiba's SQBM+ Technologies page; format from reports on it",
            second_hand=("float_bits", "vartype"),
        ),
    )
}
