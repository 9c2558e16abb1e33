"""Work on tiles over the machine's cores, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Tile = TypeVar("Tile")
Result = TypeVar("Result")


def thread_count() -> int:
    """FEDSS_THREADS, or the cores that this process may use, up to 8."""
    if (given := os.environ.get("FEDSS_THREADS", "")).isdecimal():
        return max(1, int(given))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


def threaded(
    work: Callable[[Tile], Result], tiles: Iterable[Tile], *, alone: bool = False
) -> Iterator[Result]:
    """Like `map`, with a few tiles under way at once. `alone` leaves the other cores to others."""
    threads, rest = 1 if alone else thread_count(), iter(tiles)
    first = list(islice(rest, 0 if alone else 3))
    if not alone and len(first) < 3:
        yield from map(work, first)
        return
    _keep_freed_memory()
    tiles = chain(first, rest)
    # BLAS's own threads would fight ours for the same cores.
    with _libraries().limit(limits=1, user_api="blas"):
        yield from map(work, tiles) if threads == 1 else _pooled(work, tiles, threads)


def one_ahead(tiles: Iterable[Tile]) -> Iterator[Tile]:
    """Make the next tile on another core, while the caller works on this one."""
    rest = iter(tiles)
    if thread_count() == 1:
        yield from rest
        return
    _keep_freed_memory()
    with ThreadPoolExecutor(1) as pool:
        tile = next(rest, None)
        while tile is not None:
            coming = pool.submit(next, rest, None)
            yield tile
            tile = coming.result()


def _pooled(
    work: Callable[[Tile], Result], tiles: Iterable[Tile], threads: int
) -> Iterator[Result]:
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for tile in tiles:
            running.append(pool.submit(work, tile))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block that it has seen freed, if that is under 32 MiB.

    Without this one, which is never touched, every tile's arrays would be paged in afresh.
    """
    bytes(2**25 - 2**16)
