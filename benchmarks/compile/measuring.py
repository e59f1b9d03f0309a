"""Running one builder in a process of its own, under caps."""

import gc
import importlib
import multiprocessing
import re
import resource
import sys
import time
from pathlib import Path

BUILDERS = {"to_arrays": "qdsl", "compat": "pyqubo"}
RUNS, LEAST_SECONDS, ENOUGH_SECONDS = 7, 0.2, 4.0


def peak_mib():
    """From Linux's status file, since getrusage's peak starts at the parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(make, tool, gib, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (int(gib * 2**30),) * 2)
    workload = make()
    workload.arrays, name = tool == "to_arrays", BUILDERS.get(tool, tool)
    if tool == "compat":  # the PyQUBO script, with only its import changed
        sys.modules["pyqubo"] = importlib.import_module("qdsl.compat.pyqubo")
    prepared = [getattr(workload, f"prepare_{name}")()] if hasattr(workload, f"prepare_{name}") else []
    times, before = [], peak_mib()
    while (len(times) < RUNS or sum(times) < LEAST_SECONDS) and (
        sum(times) < ENOUGH_SECONDS or (len(times) == 1 and times[0] < 2 * ENOUGH_SECONDS)
    ):
        built = None
        if len(times) < RUNS:  # the later runs of a small model are a loop, with its caches warm
            gc.collect()
        start = time.perf_counter()
        built = getattr(workload, name)(*prepared)
        times.append(time.perf_counter() - start)
    peak = peak_mib()
    energy, terms = (
        (None, 0) if workload.arrays else (workload.energy(built), getattr(built, "num_interactions", 0))
    )
    pipe.send({"seconds": min(times), "peak": peak, "added": peak - before, "energy": energy, "terms": terms})


def isolated(make, tool, seconds, gib):
    """None if it runs out of time or memory."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=measure, args=(make, tool, gib, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()
