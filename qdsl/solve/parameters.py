"""What a dimod sampler takes, seen through the composites that wrap it."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any

import dimod

from qdsl.errors import QdslError, warn
from qdsl.solve.options import LOOP, Loop

MANY_STARTS = "initial_states"
STARTS = (MANY_STARTS, "initial_state", "initial_sample", "init_sample")  # the last two are dwave-hybrid's
_SAMPLERS = (dimod.Sampler, dimod.PolySampler)

# They hand a start on as it is, to a child that gets other variables.
_FLIPPING = {"SpinReversalTransformComposite"}
_REMOVING = {"ConnectedComponentsComposite", "CutOffComposite", "FixVariablesComposite"}


class Clock(Enum):
    """How a sampler is held to a deadline."""

    NONE = auto()
    LIMIT = auto()  # it takes time_limit
    INTERRUPT = auto()  # it asks interrupt_function after each read
    TIMEOUT = auto()  # it takes milliseconds a read
    PACE = auto()  # only between calls


class Parameters:
    """Samplers swallow unknown keywords silently, so only those that they list or name are sent."""

    def __init__(self, sampler: Any, polynomials: bool = False) -> None:
        """A ``PolySampler`` is refused, unless the caller can send it ``polynomials``."""
        if inspect.isclass(sampler) or not callable(sampling_method(sampler)):
            raise QdslError(f"sampler must be an instance of a dimod sampler, not {sampler!r:.80}")
        self.name, self.layers = type(sampler).__name__, [sampler]
        self.is_polynomial = not hasattr(sampler, "sample")
        if self.is_polynomial and not polynomials:
            raise QdslError(f"{self.name} takes polynomials, and this sends QUBOs: pass a dimod.Sampler")
        self.accepted = _named(sampler) | _listed(sampler)
        while isinstance(child := getattr(sampler, "child", None), _SAMPLERS) and _forwards(sampler):
            # A composite copies its child's list, but cannot see what the child only names, as openjij's do.
            self.accepted |= _named(child) - _listed(child)
            self.layers.append(sampler := child)

    def __contains__(self, name: str) -> bool:
        return name in self.accepted

    @property
    def is_qpu(self) -> bool:
        return "anneal_schedule" in self

    @property
    def is_bare_qpu(self) -> bool:
        return "h_range" in getattr(self.layers[0], "properties", {})

    def gets_whole(self, arguments: Mapping[str, Any], size: int) -> bool:
        """Whether ``solve`` would send it the model's own QUBO, of so many bits, and not the loop's."""
        ours = [name for name in LOOP if name not in self]
        asked = {name: arguments[name] for name in ours if arguments.get(name) is not None}
        loop = Loop.checked(**asked)
        is_single = loop.calls == 1 and not loop.refine and size <= (loop.max_bits or size)
        return is_single and not (asked and self.is_bare_qpu)

    @property
    def clock(self) -> Clock:
        """How one call is held to a deadline."""
        if "time_limit" in self:
            return Clock.LIMIT
        if "interrupt_function" in self:
            return Clock.INTERRUPT
        return Clock.TIMEOUT if "timeout" in self and self.ends_in("TabuSampler") else Clock.NONE

    @property
    def sorts_labels(self) -> bool:
        """openjij does, so they must be of one type. Behind an embedding it sees only qubits."""
        is_openjij = any(kind.__module__.startswith("openjij.") for kind in type(self.layers[-1]).__mro__)
        return is_openjij and not any(map(_embeds, self.layers))

    def divides(self, arguments: Mapping[str, Any]) -> bool:
        """Whether two calls of few reads are as good as one of many. Not where each would begin alike."""
        return MANY_STARTS not in arguments and not self.ends_in("TreeDecompositionSolver")

    def repeats_a_read(self, arguments: Mapping[str, Any]) -> bool:
        """Whether it gives every read of a seeded call the same seed, as openjij's does."""
        return self.ends_in("SQASampler") and arguments.get("reinitialize_state") is not False

    def why_not_trials(self, arguments: Mapping[str, Any]) -> str:
        """Why its samples are not all of some independent reads, if they are not."""
        if any(map(self.ends_in, ("ExactSolver", "ExactPolySolver", "TreeDecompositionSolver"))):
            return f"{self.name} solves exactly"
        if any({"TruncateComposite", "PolyTruncateComposite"} & _kinds(layer) for layer in self.layers):
            return "TruncateComposite keeps only the best"
        is_chained = arguments.get("reinitialize_state") is False
        return "with reinitialize_state=False each read goes on from the last" if is_chained else ""

    @property
    def is_familiar(self) -> bool:
        """Whether it is known how it seeds its reads."""
        packages = [kind.__module__.partition(".")[0] for kind in type(self.layers[-1]).__mro__]
        return packages[0] == "dimod" or not {"dwave", "openjij"}.isdisjoint(packages)

    def ends_in(self, kind: str) -> bool:
        """Whether the innermost sampler is of this class. By name, since its package may be absent."""
        return kind in _kinds(self.layers[-1])

    def check(self, arguments: Mapping[str, Any], ours: Iterable[str] = ()) -> None:
        """``ours`` are the caller's own keywords, which a typo may have been meant for."""
        if unknown := sorted(arguments.keys() - self.accepted):
            near = difflib.get_close_matches(unknown[0], sorted(self.accepted | {*ours}), n=1)
            hint = f"is it {near[0]!r}?" if near else f"it takes {sorted(self.accepted)}"
            raise QdslError(f"{self.name} takes no argument {unknown[0]!r}; {hint}")

    def start_keyword(self, arguments: Mapping[str, Any]) -> str | None:
        """The keyword under which starts reach the sampler. If there is none, a warning says why."""
        keyword = next((each for each in STARTS if each in self), None)
        if given := [each for each in STARTS if each in arguments]:
            obstacle: str | None = f"{given[0]}= is given too"
        else:
            obstacle = self._obstacle(keyword) if keyword else f"{self.name} takes no initial states"
        if obstacle:
            warn(f"{obstacle}, so initial= has no effect")
            return None
        # ReverseAdvanceComposite, which takes `anneal_schedules`, brings its own.
        if self.is_qpu and "anneal_schedules" not in self:
            schedule = arguments.get("anneal_schedule")
            if schedule is None or not len(schedule) or schedule[0][1] != 1:
                raise QdslError(
                    "a QPU starts from initial= only in a reverse anneal: pass a schedule that begins at "
                    "s = 1, such as anneal_schedule=[(0, 1), (5, 0.5), (15, 0.5), (20, 1)]"
                )
        return keyword

    def _obstacle(self, keyword: str) -> str | None:
        if self.is_polynomial:
            return "a PolySampler is sent no starts"
        for layer in self.layers:
            if keyword in _named(layer):
                break
            # An embedding composite spreads `initial_state` over its chains, but not `initial_states`.
            relabels = _kinds(layer) & _REMOVING or _embeds(layer)
            if _kinds(layer) & _FLIPPING or (relabels and keyword == MANY_STARTS):
                return f"{type(layer).__name__} changes the variables but not {keyword}"
        return None


def sampling_method(sampler: Any) -> Any:
    return getattr(sampler, "sample" if hasattr(sampler, "sample") else "sample_poly", None)


def _kinds(sampler: Any) -> set[str]:
    return {kind.__name__ for kind in type(sampler).__mro__}


def _embeds(sampler: Any) -> bool:
    return getattr(sampler, "target_structure", None) is not None


def _listed(sampler: Any) -> set[str]:
    return set(getattr(sampler, "parameters", None) or ())


def _named(sampler: Any) -> set[str]:
    named = list(inspect.signature(sampling_method(sampler)).parameters.values())[1:]
    return {each.name for each in named if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}


def _forwards(composite: Any) -> bool:
    """Whether it hands on keywords that it does not know."""
    if "AutoEmbeddingComposite" in _kinds(composite) and not _embeds(composite):
        return False
    parameters = inspect.signature(sampling_method(composite)).parameters.values()
    return any(each.kind is each.VAR_KEYWORD for each in parameters)
