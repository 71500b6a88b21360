"""Long jobs, one at a time on each processor."""

import os
import queue
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")


def on_each_processor(work: Callable[[Job, int], None], jobs: Iterable[Job]) -> None:
    """`work` gets a job, and a processor that no other has meanwhile."""
    free = queue.SimpleQueue[int]()
    for processor in os.sched_getaffinity(0):
        free.put(processor)

    def run(job: Job) -> None:
        processor = free.get()
        try:
            work(job, processor)
        finally:
            free.put(processor)

    with ThreadPoolExecutor(free.qsize()) as pool:
        try:
            list(pool.map(run, jobs))
        finally:
            pool.shutdown(cancel_futures=True)
