"""Batches of files spread over a Dask cluster whose workers see the same disks."""

import logging
import logging.handlers
import pickle
import queue
import threading
from collections.abc import Iterator
from typing import Any

from fewclick.api.batch_job import Job, Outcome, Task
from fewclick.core.errors import InputError
from fewclick.core.progress import Progress

_log = logging.getLogger("fewclick")
_CONNECT_SECONDS = 10
# A task uses all the worker's cores, and its log must hold no other task's messages.
_ONE_AT_A_TIME = threading.Lock()


def on_cluster(address: str, job: Job, tasks: list[Task], progress: Progress) -> Iterator[Outcome]:
    """The scheduler gives the tasks of a lost worker to another. An output appears whole, however often it is made."""
    try:
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask; install fewclick with the extra [cluster]") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there: {error}") from None
    with client:
        if not client.nthreads():
            _log.info("The cluster has no worker yet; waiting for one.")
        # As a task's result, not scattered, the job outlives the workers that hold it.
        shared = client.submit(bytes, pickle.dumps(job), pure=False)
        futures = {client.submit(_work, shared, pickle.dumps(task), pure=False): task for task in tasks}
        done, total = 0, sum(task.size_bytes for task in tasks)
        progress("Labelling", done, total)
        for future in dask.as_completed(futures, loop=client.loop):
            task = futures[future]
            try:
                outcomes, messages = future.result()
            except dask.KilledWorker:
                outcomes, messages = _lost(job, task), []
            for level, message in messages:
                _log.log(level, "%s", message)
            yield from outcomes
            done += task.size_bytes
            progress("Labelling", done, total)


def _work(job: bytes, task: bytes) -> tuple[list[Outcome], list[tuple[int, str]]]:
    """What became of each scan, and the warnings that the user should see."""
    records = queue.Queue[logging.LogRecord]()
    handler = logging.handlers.QueueHandler(records)
    with _ONE_AT_A_TIME:
        _log.addHandler(handler)
        try:
            outcomes = list(pickle.loads(job).run(pickle.loads(task)))
        finally:
            _log.removeHandler(handler)
    return outcomes, [(record.levelno, record.getMessage()) for record in records.queue]


def _lost(job: Job, task: Task) -> list[Outcome]:
    files = [job.files[scan] for scan in task.batch.own if scan not in task.finished]
    cause = "every worker that tried it died; does each have 3 GB of memory?"
    return [Outcome(scan, output, error=InputError(f"{scan}: {cause}")) for scan, output in files]
