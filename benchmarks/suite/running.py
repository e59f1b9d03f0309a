"""Running one contender on one instance, in a process of its own, under caps."""

import multiprocessing
import resource
import time
import traceback

from contenders import CONTENDERS, Refusal

from qdsl.errors import QdslError, silenced

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["qdsl", "neal", "pandas", "scipy.optimize"])


def work(instance, column, settings, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (int(settings.gib * 2**30),) * 2)
    try:
        with silenced():
            for found in CONTENDERS[column](instance, settings):
                pipe.send(found)
        pipe.send({"ending": ""})
    except (Refusal, QdslError) as refusal:
        pipe.send({"ending": f"refused: {refusal}".replace(str(settings.data), "DATA")})
    except MemoryError:
        pipe.send({"ending": "over the memory cap"})
    except Exception as error:
        traceback.print_exc()
        pipe.send({"ending": f"failed: {error!r}"})


def run(instance, column, settings):
    found = {"instance": instance.name, "family": instance.family, "column": column, "best": instance.best}
    receiver, sender = CONTEXT.Pipe(duplex=False)
    process = CONTEXT.Process(target=work, args=(instance, column, settings, sender))
    process.start()
    sender.close()
    deadline = time.monotonic() + settings.seconds
    try:
        while "ending" not in found and receiver.poll(max(deadline - time.monotonic(), 0)):
            found |= receiver.recv()
    except EOFError:
        found["ending"] = "failed: the process died"
    process.kill()
    process.join()
    return {"ending": "over the time cap"} | found
