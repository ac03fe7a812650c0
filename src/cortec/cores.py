"""Using two cores, for work that lets go of Python's lock, as compiled loops and OpenDP do."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")


def side_by_side(jobs: Iterable[Callable[[], _Result]]) -> list[_Result]:
    """Run each job on a thread of its own, and return their results in order."""
    first, *others = jobs
    if not others:
        return [first()]
    with ThreadPoolExecutor(len(others)) as pool:
        running = [pool.submit(job) for job in others]
        return [first(), *(job.result() for job in running)]
