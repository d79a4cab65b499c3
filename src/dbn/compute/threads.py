"""Independent jobs side by side, which wastes less than sharing each product among the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event, local
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_job = local()


def side_by_side(job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """As `map`. More jobs are under way than there are cores, so that none is idle at the end.

    A job should do its work `in_turn`, or else call `stop_if_asked` often.
    """
    cores = torch.get_num_threads()
    if (running := min(cores, len(items))) < 2:
        yield from map(job, items)
        return
    turns, stop = ThreadPoolExecutor(running), Event()
    jobs = ThreadPoolExecutor(
        2 * running + 1, "", lambda: vars(_job).update(turns=turns, stop=stop)
    )
    torch.set_num_threads(cores // running)  # new threads take this up
    try:
        yield from jobs.map(job, items)
    finally:  # also after a failure or Ctrl-C
        stop.set()
        turns.shutdown(cancel_futures=True)
        jobs.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def in_turn(work: Callable[[Item], Result], item: Item) -> Result:
    """A piece of a job, such as an epoch, once a core is free for it."""
    return _job.turns.submit(work, item).result() if vars(_job) else work(item)


def stop_if_asked() -> None:
    if vars(_job) and _job.stop.is_set():
        raise CancelledError
