"""The work behind the relay, as the README of clients/python sets it up. The first line of output is its URL, as JSON."""

import asyncio
import json
import socket

import uvicorn
from bench_handler import WORK_SECONDS, Watch, job
from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from headway_relay import Record, RelayApp

watch = Watch()


async def handle(record: Record) -> None:
    with watch.handling(record.value or b""):
        await asyncio.sleep(WORK_SECONDS)


app = FastAPI()
RelayApp(handle).add_to(app, "/records")


async def with_no_offer(scope: Scope, receive: Receive, send: Send) -> None:
    async def strip(message: Message) -> None:
        if "headers" in message:
            message["headers"] = [header for header in message["headers"] if header[0] != b"headway-accept"]
        await send(message)

    await app(scope, receive, strip)


# asyncio turns Nagle's algorithm off only on a socket that names its protocol, as uvicorn's own do.
listener = socket.socket(proto=socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen()
print(json.dumps(f"http://127.0.0.1:{listener.getsockname()[1]}/records"), flush=True)
uvicorn.Server(uvicorn.Config(with_no_offer if job["Contender"] == "alone" else app, access_log=False)).run([listener])
