"""The ASGI side: the relay's requests in, its replies out."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator, MutableMapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from ._call import Calls, Handler
from ._caller import Caller
from ._failure import DONE, Result
from ._packed import decode_packed
from ._record import Record, decode_batch, decode_one
from ._turns import Turns

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_TEXT = "text/plain; charset=utf-8"
_JOINED_HEADERS = [(b"content-type", b"application/vnd.headway.results"), (b"x-accel-buffering", b"no")]


class Router(Protocol):
    # Starlette takes an ASGI app as a route, though its types say otherwise.
    def add_route(self, path: str, route: Any, /) -> None: ...  # noqa: ANN401


class RelayApp:
    """An ASGI app that calls handler for each record that `headway relay` sends, singly or in batches.

    The record is done when the handler returns. An async handler runs on the event loop, and a plain one in up to `threads` threads.
    """

    def __init__(self, handler: Handler, *, threads: int = 40) -> None:
        self._turns = Turns(Calls(handler, threads))

    def add_to(self, app: Router, path: str) -> None:
        """Serve exactly this path of a FastAPI or Starlette app. Their mount() would redirect it, and the relay follows no redirect."""
        app.add_route(path, self)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif scope["method"] != "POST":
            await _reply(send, 405, "headway relay sends its records with POST", {"allow": "POST"})
        else:
            await self._serve(dict(scope["headers"]), receive, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._turns.drain()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, fields: dict[bytes, bytes], receive: Receive, send: Send) -> None:
        body = await _read(receive)
        if body is None:
            await _reply(send, 503, "the request broke off", {})
            return
        began, is_batch, is_joined = time.perf_counter(), b"headway-batch" in fields, b"headway-joined" in fields
        try:
            if is_joined:
                records = decode_packed(body, int(fields[b"headway-joined"]))
            else:
                records = decode_batch(body) if is_batch else [decode_one(fields, body)]
        except (KeyError, TypeError, ValueError):
            # Not 400, which would dead-letter a record for a fault of the request.
            await _reply(send, 500, "the request is not from headway relay", {})
            return
        if is_joined:
            with _watched(receive) as caller:
                await self._serve_joined(records, caller, send)
            return
        with _watched(receive) as caller:
            results = await self._turns.run(records, caller)
        headers = {"server-timing": f"total;dur={(time.perf_counter() - began) * 1000:.3f}", "headway-accept": "joined"}
        if is_batch:
            entries = [{name: value for name, value in result._asdict().items() if value} for result in results]
            await _reply(send, 200, json.dumps({"results": entries}), headers | {"content-type": "application/json"})
            return
        if results[0].retry_after_seconds:
            headers["retry-after"] = str(results[0].retry_after_seconds)
        await _reply(send, results[0].status, results[0].error, headers)

    async def _serve_joined(self, records: list[Record], caller: Caller, send: Send) -> None:
        """Run the records at once, and send each result as it is known: in one write, those that end together."""
        left, ready = len(records), asyncio.Event()
        lines: list[str] = []

        def report(index: int, result: Result, seconds: float) -> None:
            if result is DONE:
                lines.append(f'{{"index":{index},"status":204,"duration_ms":{seconds * 1000:.2f}}}\n')
            else:
                lines.append(json.dumps({"index": index, **result._asdict()}) + "\n")
            ready.set()

        async def tell(message: Message) -> None:
            try:
                await send(message)
            except OSError:  # It is how some servers say that the caller has left.
                caller.leave()

        for index, record in enumerate(records):
            self._turns.start(record, caller, partial(report, index))
        await tell({"type": "http.response.start", "status": 200, "headers": _JOINED_HEADERS})
        while left:
            await ready.wait()
            ready.clear()
            body, left = "".join(lines).encode(), left - len(lines)
            lines.clear()
            await tell({"type": "http.response.body", "body": body, "more_body": left > 0})


@contextmanager
def _watched(receive: Receive) -> Iterator[Caller]:
    """A request lasts as long as its work, even if the caller leaves: a server that is told to stop waits for its requests, and no more."""
    caller = Caller()
    watcher = asyncio.create_task(_watch(receive, caller))
    try:
        yield caller
    except asyncio.CancelledError:
        caller.leave()
        raise
    finally:
        watcher.cancel()


async def _read(receive: Receive) -> bytes | None:
    """Return None if the caller leaves first. Part of a value must never pass for the whole."""
    parts = []
    while (message := await receive())["type"] == "http.request":
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)
    return None


async def _watch(receive: Receive, caller: Caller) -> None:
    if (await receive())["type"] == "http.disconnect":
        caller.leave()


async def _reply(send: Send, status: int, text: str, headers: dict[str, str]) -> None:
    body = text.encode()
    if status != 204:
        headers = {"content-type": _TEXT, "content-length": str(len(body))} | headers
    await send({"type": "http.response.start", "status": status, "headers": [(k.encode(), v.encode()) for k, v in headers.items()]})
    await send({"type": "http.response.body", "body": body})
