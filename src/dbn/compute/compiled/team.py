"""Threads that take numbered tasks from a board, each once the tasks that it needs are done.

Nobody waits for a thread that holds no task, so a busy machine costs little more than its share.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from threading import local
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from dbn.compute.compiled import Array, compiled, instruction

_CLAIMED, _DONE, _NAPS = range(3)
_PATIENCE = 20_000  # looks at the board, before the first nap
_FEWEST_NAPS, _PRODUCTS_A_NAP = 15, 10_000_000  # together, longer than any task
_LEAST_SHARED = 2_000_000

_helpers = local()
# Spinning or yielding would use up the share of its core that a thread needs once it can go on.
_SLEEP, _NAP = ("Sleep", 0) if sys.platform == "win32" else ("usleep", 20)
_sleep: Any = types.ExternalFunction(_SLEEP, types.void(types.int32))


def worth(products: int, threads: int) -> int:
    """How many of these threads to put on so many multiplications."""
    return threads if products >= _LEAST_SHARED else 1


def in_phases(phases: list[list[Any]]) -> tuple[Array, Array]:
    """The tasks as one table, and what each `needs`: all those of the phases before its own."""
    sizes = [len(phase) for phase in phases]
    return np.array(list(chain(*phases))), np.repeat(np.cumsum(sizes) - sizes, sizes)


def together(work: Callable[..., None], threads: int, *arguments: Any, products: int = 0) -> None:
    """Call `work(board, thread, *arguments)` on several threads, until its tasks are done."""
    board = np.array([0, 0, _FEWEST_NAPS + products // _PRODUCTS_A_NAP], np.int64)
    helpers = vars(_helpers)
    if threads > 1 and (key := f"{os.getpid()} {threads}") not in helpers:  # a fork has no threads
        helpers[key] = ThreadPoolExecutor(threads - 1)
    for thread in range(1, threads):
        helpers[key].submit(work, board, thread, *arguments)
    work(board, 0, *arguments)


def _atomic(emit: Callable[..., Any]) -> Callable[..., Any]:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        board = context.make_array(signature.args[0])(context, builder, values[0])
        return emit(builder, cgutils.gep(builder, board.data, values[1]), values[2])

    return instruction(lambda _, board, at, x: (types.int64(board, types.intp, types.int64), code))


_look = _atomic(lambda builder, cell, _: builder.load_atomic(cell, "acquire", 8))
_add = _atomic(lambda builder, cell, x: builder.atomic_rmw("add", cell, x, "acq_rel"))
_raise_to = _atomic(lambda builder, cell, x: builder.atomic_rmw("max", cell, x, "acq_rel"))


@compiled
def claim(board: Array, thread: int, needs: Array, rounds: int) -> int:
    """The next task, counted over all rounds, or -1. In each round, task n may begin once
    `needs[n]` are done."""
    looks = 0
    while True:
        task, done = _look(board, _CLAIMED, 0), _look(board, _DONE, 0)
        n = task % len(needs)
        if task == rounds * len(needs):
            if thread or done == task:  # the caller's thread stays to the end
                return -1
        elif done >= task - n + needs[n] and _raise_to(board, _CLAIMED, task + 1) == task:
            return task
        looks += 1
        if looks > _PATIENCE:
            _sleep(_NAP)
        if thread and looks > _PATIENCE + board[_NAPS]:
            return -1  # the other thread has lost its core, and the caller does better alone


@compiled
def finish(board: Array) -> None:
    _add(board, _DONE, 1)
