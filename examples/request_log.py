"""Tells cst which request each thread of a Python program is serving. Copy it into your project.

    with RequestLog("requests.log") as log:
        with log.request(17):                   # on a thread of its own
            handle()
        await log.task(18, handle_async())      # on an event loop

    cst report run.cst --request-log requests.log --requests requests.csv --by experiment

Each line is one stretch in which one thread worked on one request: thread, begin, end and id.
"""
from __future__ import annotations

import threading
import time
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class RequestLog:
    """For one process. Give each process a file of its own, and repeat --request-log."""

    def __init__(self, path: str) -> None:
        self._file = open(path, "w", encoding="utf-8")
        self._lock = threading.Lock()
        self._file.write("thread,begin_ns,end_ns,request_id\n")

    def __enter__(self) -> RequestLog:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def request(self, request_id: int | str) -> Iterator[None]:
        """This thread works on the request throughout, so do not await inside: use task()."""
        # monotonic_ns is CLOCK_MONOTONIC, the clock of the samples. get_native_id is the
        # kernel's id of the thread, which get_ident is not.
        begin_ns = time.monotonic_ns()
        try:
            yield
        finally:
            end_ns = time.monotonic_ns()
            # An id may come from a client's header, and must not add cells or lines.
            quoted = str(request_id).replace('"', '""')
            with self._lock:
                self._file.write(f'{threading.get_native_id()},{begin_ns},{end_ns},"{quoted}"\n')

    async def task(self, request_id: int | str, work: Coroutine[Any, Any, T]) -> T:
        """Awaits `work`, with a stretch for each step from one suspension to the next.

        Between the steps the loop serves other requests. A task that `work` starts has steps of
        its own: wrap it too, with the same id.
        """
        return await _Steps(work, lambda: self.request(request_id))


class _Steps(Generic[T]):
    """Drives a coroutine as `await` would, with each of its steps inside `around()`."""

    def __init__(self, work: Coroutine[Any, Any, T],
                 around: Callable[[], AbstractContextManager[None]]) -> None:
        self._work = work
        self._around = around

    def __await__(self) -> Generator[Any, Any, T]:
        work = self._work
        sent: Any = None
        thrown: BaseException | None = None
        while True:
            with self._around():
                try:
                    awaited = work.send(sent) if thrown is None else work.throw(thrown)
                except StopIteration as stop:
                    result: T = stop.value
                    return result
            try:
                sent, thrown = (yield awaited), None
            except BaseException as exception:  # such as a cancellation, which `work` must see
                thrown = exception
