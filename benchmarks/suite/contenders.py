"""The ways to a QUBO. Each yields what it knows as it goes, so that a run cut short still has its sizes."""

import time
import warnings
from functools import partial

import dimod
import neal
import numpy as np
from incumbents import incumbent


class Refusal(Exception):
    """A contender does not take this model."""


def sizes(bqm):
    linear, (_, _, couplings), _ = bqm.to_numpy_vectors(list(bqm.variables))
    magnitudes = np.abs(np.r_[linear[linear != 0], couplings[couplings != 0]])
    magnitudes = magnitudes[magnitudes > 1e-14 * magnitudes.max(initial=0)]  # not what cancellation left
    spread = magnitudes.max() / magnitudes.min() if len(magnitudes) else 1.0
    return {"bits": len(linear), "couplings": int(np.count_nonzero(couplings)), "range": float(spread)}


def score(objectives, counts, instance):
    """The gap is a share of the best objective known, or a plain difference where that is 0."""
    found = [each for each in objectives if each is not None]
    share = np.average([each is not None for each in objectives], weights=counts)
    gap = (min(found) - instance.best) / (abs(instance.best) or 1) if found else None
    return {"feasible": float(share), "gap": gap}


def annealing(settings):
    return {"num_reads": settings.reads, "num_sweeps": settings.sweeps, "seed": settings.seed}


def ours(instance, settings, keep=None, given=False, random=False, tuned=False):
    formulation, started = instance.formulate(), time.process_time()
    model, options = formulation.H.compile(), {}
    if given:
        options["incumbent"], source = incumbent(instance, formulation, model, settings)
        objective = options["incumbent"] and options["incumbent"].objective
        yield {"incumbent": source, "incumbent_gap": score([objective], [1], instance)["gap"]}
        if objective is None:
            raise Refusal("no incumbent")
    if keep:
        started = time.process_time()
        model = model.tighten(keep, seed=settings.seed, time_limit=settings.tighten, **options)
    sampler = dimod.RandomSampler() if random else neal.SimulatedAnnealingSampler()
    sweeps = {} if random else {"num_sweeps": settings.sweeps}
    if tuned and settings.reads:
        # It draws its calls' seeds from this one, so the reads below are fresh.
        model = model.tune(sampler, calls=settings.calls, seed=settings.seed, **sweeps)
    seconds = sum(each.own_seconds for each in model.tuning) if tuned else time.process_time() - started
    guarantee = model.guarantee
    claim = "exact" if guarantee.exact else "proven" if guarantee.proven else "unproven"
    yield sizes(model.to_bqm()) | {"seconds": seconds, "guarantee": claim}
    if not settings.reads:
        return
    result = model.solve(sampler, num_reads=settings.reads, seed=settings.seed, **sweeps)
    table = result.to_pandas()
    objectives = list(map(formulation.objective, table[formulation.labels].to_numpy()))
    for objective, solution in zip(objectives, result, strict=True):
        if solution.feasible and (objective is None or not np.isclose(objective, solution.objective)):
            raise AssertionError(f"qdsl finds {solution}, and NumPy the objective {objective}")
    # An invalid domain wall decodes to some number too, but the sampler gets no credit for it.
    objectives = [each if valid else None for each, valid in zip(objectives, table.feasible, strict=True)]
    yield score(objectives, table.num_occurrences, instance)


def peer(convert, instance, settings):
    """It gets the constraints as they were written, and its own default weights."""
    formulation = instance.formulate()
    model = (formulation.H if formulation.without_atoms is None else formulation.without_atoms).compile()
    cqm = model.to_cqm()
    started = time.process_time()
    bqm, invert = convert(cqm)
    yield sizes(bqm) | {"seconds": time.process_time() - started}
    if settings.reads:
        samples, labels = (
            neal.SimulatedAnnealingSampler().sample(bqm, **annealing(settings)),
            formulation.labels,
        )
        values = (
            invert(dict(zip(samples.variables, row, strict=True))) for row in samples.record.sample.tolist()
        )
        if not set(labels) <= set(cqm.variables):  # the CQM has continuous columns as steps, or not at all
            values = (model.decode(each).to_pandas().iloc[0] for each in values)
        objectives = [formulation.objective([each[label] for label in labels]) for each in values]
        yield score(objectives, samples.record.num_occurrences, instance)


def by_dimod(cqm):
    try:
        with warnings.catch_warnings(action="ignore"):
            return dimod.cqm_to_bqm(cqm)
    except ValueError as error:
        raise Refusal(error) from None


def by_qiskit(cqm):
    from qiskit_optimization import QiskitOptimizationError, QuadraticProgram
    from qiskit_optimization.converters import QuadraticProgramToQubo

    program, index = QuadraticProgram(), cqm.variables.index
    for label in cqm.variables:
        if cqm.vartype(label) is dimod.BINARY:
            program.binary_var()
        else:
            program.integer_var(int(cqm.lower_bound(label)), int(cqm.upper_bound(label)))

    def linear(model):
        return {index(label): bias for label, bias in model.iter_linear()}

    products = {(index(u), index(v)): bias for u, v, bias in cqm.objective.iter_quadratic()}
    program.minimize(cqm.objective.offset, linear(cqm.objective), products)
    for each in cqm.constraints.values():
        program.linear_constraint(linear(each.lhs), each.sense.value, each.rhs - each.lhs.offset)
    converter = QuadraticProgramToQubo()
    try:
        objective = converter.convert(program).objective
    except QiskitOptimizationError as error:
        raise Refusal(error) from None
    bqm = dimod.BQM(objective.linear.to_array(), {}, objective.constant, "BINARY")
    bqm.update(
        dimod.BQM.from_qubo({(int(i), int(j)): c for (i, j), c in objective.quadratic.to_dict().items()})
    )

    def invert(sample):
        return dict(
            zip(cqm.variables, converter.interpret([sample[i] for i in range(len(sample))]), strict=True)
        )

    return bqm, invert


CONTENDERS = {"compile": ours}
for _keep in ("feasible", "optimum"):
    CONTENDERS[_keep] = partial(ours, keep=_keep, given=True)
    CONTENDERS[f"{_keep}-unaided"] = partial(ours, keep=_keep)
    CONTENDERS[f"{_keep}-random"] = partial(ours, keep=_keep, given=True, random=True)
CONTENDERS |= {"tuned": partial(ours, tuned=True), "tuned-random": partial(ours, tuned=True, random=True)}
CONTENDERS |= {"dimod": partial(peer, by_dimod), "qiskit": partial(peer, by_qiskit)}
PEERS = "dimod", "qiskit"
