"""Whether the relay still waits for the answer to a request."""

import asyncio
import math
import time

# How long a handler keeps its key after the relay has hung up on it.
ORPHAN_SECONDS = 5 * 60.0

# A closed socket takes some turns of the loop to come through the server and any middleware.
_TURNS_TO_HEAR = 8
# Turns that take this long were held up by blocking code, and what they heard is old.
_STALL_SECONDS = 0.1
_MOST_STALLS = 10
# How long a look is trusted. The next one also lets out the results that a blocking handler has held up.
_FRESH_SECONDS = 0.02


class Caller:
    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.left: asyncio.Future[None] = loop.create_future()
        self.given_up: asyncio.Future[None] = loop.create_future()
        self._heard_at = -math.inf
        self._hearing: asyncio.Event | None = None

    def leave(self) -> None:
        if not self.left.done():
            self.left.set_result(None)
            self.left.get_loop().call_later(ORPHAN_SECONDS, self.given_up.set_result, None)

    async def is_waiting(self) -> bool:
        """Let the server read its sockets first: a request that lay in one while the loop was blocked may have been abandoned since."""
        while self._hearing is not None:  # One look serves all the records of a request.
            await self._hearing.wait()
        if time.monotonic() - self._heard_at > _FRESH_SECONDS:
            hearing = self._hearing = asyncio.Event()
            try:
                await self._hear()
                self._heard_at = time.monotonic()
            finally:
                self._hearing = None
                hearing.set()
        return not self.left.done()

    async def _hear(self) -> None:
        for _ in range(_MOST_STALLS):
            began = time.monotonic()
            for _ in range(_TURNS_TO_HEAR):
                await asyncio.sleep(0)
            if self.left.done() or time.monotonic() - began < _STALL_SECONDS:
                break
