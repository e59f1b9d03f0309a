"""The best solution that can be found for each instance, kept between runs and judged again at each."""

import json

from qdsl import QdslError


def reaches(objective, best):
    return objective is not None and objective <= best + 1e-9 * max(abs(best), 1)


def incumbent(instance, formulation, model, settings):
    """A ``Solution``, or None, and where it came from."""
    path, labels = settings.cache / f"{instance.name}.json", formulation.labels
    kept = json.loads(path.read_text()) if path.exists() else {"values": [], "seconds": 0}
    objective = formulation.objective(kept["values"]) if len(kept["values"]) == len(labels) else None
    stale = kept["values"] and objective is None
    if stale or (kept["seconds"] < settings.search and not reaches(objective, instance.best)):
        kept = search(instance, formulation, model, settings.search)
        settings.cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(kept))
    if not kept["values"]:
        return None, "none found"
    return model.decode(dict(zip(labels, kept["values"], strict=True)))[0], kept["source"]


def search(instance, formulation, model, seconds):
    kept, least = {"values": [], "seconds": seconds}, float("inf")
    for source, solver in [("HiGHS", "highs"), ("annealer", None)]:
        try:
            result = model.solve(solver, seed=0, time_limit=seconds)
        except QdslError:  # too large for this solver
            continue
        if len(result) and result[0].feasible and result[0].objective < least:
            values, least = result.to_pandas()[formulation.labels].iloc[0].tolist(), result[0].objective
            kept |= {"values": values, "source": source}
        if result.optimal or reaches(least, instance.best):
            break
    return kept
