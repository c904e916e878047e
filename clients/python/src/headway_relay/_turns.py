"""Runs the records of each ordering key in turn, and those of different keys at once."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from ._call import SKIPPED, Calls
from ._caller import Caller
from ._failure import DONE, Result
from ._record import Record

_FOLLOWS_FAILURE = Result(424, "an earlier record of its key failed")
_BUSY = Result(503, "an earlier call for its key is still running")
_STILL_RUNS = "the handler still runs on %r long after the relay hung up, so its key is released"

_log = logging.getLogger("headway_relay")


@dataclass
class _Turn:
    """The work on one ordering key."""

    record: Record
    ended: asyncio.Future[None]


def _key_of(record: Record) -> Hashable:
    return object() if record.ordering_key is None else (record.topic, record.ordering_key)


class Turns:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._busy: dict[Hashable, _Turn] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def run(self, records: list[Record], caller: Caller) -> list[Result]:
        indexes_by_key: dict[Hashable, list[int]] = {}
        for index, record in enumerate(records):
            indexes_by_key.setdefault(_key_of(record), []).append(index)
        tasks = [asyncio.create_task(self._take(key, [records[i] for i in indexes], caller)) for key, indexes in indexes_by_key.items()]
        for task in tasks:
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        # A server may cancel the request. That stops no thread, so the work must go on, and keep its key.
        outcomes = await asyncio.shield(asyncio.gather(*tasks))
        results = [_FOLLOWS_FAILURE] * len(records)
        for indexes, outcome in zip(indexes_by_key.values(), outcomes, strict=True):
            for index, result in zip(indexes, outcome, strict=False):
                results[index] = result
        return results

    def start(self, record: Record, caller: Caller, report: Callable[[Result, float], None]) -> None:
        """Run a record of a joined request, and report its result and its seconds, once. It takes one task, since those are its cost."""
        key = _key_of(record)
        turn = None if key in self._busy else self._busy.setdefault(key, _Turn(record, asyncio.get_running_loop().create_future()))
        over = False

        def end(result: Result, seconds: float = 0) -> None:
            nonlocal over
            if not over:
                over = True
                if turn is not None:
                    del self._busy[key]
                    turn.ended.set_result(None)
                report(result, seconds)

        async def work() -> None:
            result, began = SKIPPED, time.perf_counter()
            try:
                await caller.is_waiting()
                began = time.perf_counter()
                result = (await self._take(key, [record], caller))[0] if turn is None else await self._calls.run(record, caller)
            finally:
                end(result, time.perf_counter() - began)

        def give_up(_: object) -> None:
            if turn is not None and not over:
                _log.error(_STILL_RUNS, record)
                task.cancel()
                self._tasks.discard(task)
                end(SKIPPED)

        task = asyncio.create_task(work())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        caller.given_up.add_done_callback(give_up)

    async def drain(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _take(self, key: Hashable, records: list[Record], caller: Caller) -> list[Result]:
        # Work goes on when the relay hangs up or is killed, and nothing may overtake it. A record that is
        # sent again waits for itself, so that one which always hangs is seen to. Any other is not to blame.
        while (earlier := self._busy.get(key)) is not None:
            if caller.left.done() or (earlier.record.partition, earlier.record.offset) != (records[0].partition, records[0].offset):
                return [_BUSY]
            await asyncio.wait([earlier.ended, caller.left], return_when=asyncio.FIRST_COMPLETED)
        turn = self._busy[key] = _Turn(records[0], asyncio.get_running_loop().create_future())
        try:
            work = asyncio.create_task(self._work(turn, records, caller))
            ends: list[asyncio.Future[Any]] = [work, caller.given_up]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            _log.error(_STILL_RUNS, turn.record)
            work.cancel()
            return [SKIPPED]
        finally:
            del self._busy[key]
            turn.ended.set_result(None)

    async def _work(self, turn: _Turn, records: list[Record], caller: Caller) -> list[Result]:
        results = []
        for record in records:
            turn.record = record
            results.append(await self._calls.run(record, caller))
            if results[-1] != DONE:
                break  # No record may overtake a failed one of its key. The relay sends them again.
        return results
