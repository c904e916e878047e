import asyncio
import base64
import contextvars
import json
import logging
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

from headway_relay import Permanent, Record, RelayApp, RetryAfter, Unavailable
from test_packed import pack

logging.getLogger("headway_relay").addHandler(logging.NullHandler())


class Request:
    """One request in flight, as a server would pass it."""

    def __init__(self, app, headers, *parts, is_whole=True, method="POST"):
        self.inbox, self.sent = asyncio.Queue(), []
        for index, part in enumerate(parts):
            self.inbox.put_nowait({"type": "http.request", "body": part, "more_body": not is_whole or index < len(parts) - 1})
        fields = [(f"headway-{name.replace('_', '-')}".encode(), str(value).encode()) for name, value in headers.items()]
        self.task = asyncio.create_task(app({"type": "http", "method": method, "headers": fields}, self.inbox.get, self.send))

    async def send(self, message):
        self.sent.append(message)

    def leave(self):
        self.inbox.put_nowait({"type": "http.disconnect"})

    async def status(self):
        await asyncio.wait_for(asyncio.shield(self.task), 30)
        self.headers, self.body = dict(self.sent[0]["headers"]), self.sent[1]["body"]
        return self.sent[0]["status"]

    async def statuses(self):
        assert await self.status() == 200
        return [result["status"] for result in json.loads(self.body)["results"]]


def single(app, *parts, is_whole=True, **headers):
    fields = {"topic": "orders", "partition": 2, "offset": 0, "attempt": 1} | headers
    return Request(app, fields, *(parts or [b""]), is_whole=is_whole)


def encoded(data):
    return None if data is None else base64.b64encode(data).decode()


def batch(app, *keys, **fields):
    common = {"topic": "orders", "partition": 2, "attempt": 1, "timestamp_ms": None, "value_base64": "", "headers": []}
    records = [
        common | {"offset": str(offset), "key_base64": encoded(key), "ordering_key_base64": encoded(key)} | fields
        for offset, key in enumerate(keys)
    ]
    return Request(app, {"batch": len(keys)}, json.dumps({"records": records}).encode())


def joined(app, *keys, **fields):
    common = {"topic": "orders", "partition": 2, "value": b""}
    records = [Record(**common | {"offset": offset, "key": key, "ordering_key": key} | fields) for offset, key in enumerate(keys)]
    return Request(app, {"joined": len(keys)}, pack(records))


def raising(error):
    def handle(_):
        raise error

    return handle


class Held:
    """A handler whose calls last until they are released."""

    def __init__(self):
        self.offsets, self.started, self.released = [], asyncio.Event(), asyncio.Event()

    async def __call__(self, record):
        self.offsets.append(record.offset)
        self.started.set()
        await self.released.wait()


async def settle():
    for _ in range(100):
        await asyncio.sleep(0)


class Records(unittest.IsolatedAsyncioTestCase):
    async def test_both_forms_give_the_exact_record(self):
        seen, odd = [], b"\xff\x00+ %"
        app = RelayApp(seen.append)
        fields = {"offset": 2**62 + 1, "timestamp": 7, "key": "%FF%00%2B%20%25", "ordering_key": "%FF%00%2B%20%25"}
        request = single(app, b"\x80", b"\r\n", headers="a%3D=%FE&null&a%3D=", **fields)
        self.assertEqual(await request.status(), 204)
        self.assertRegex(request.headers[b"server-timing"], rb"^total;dur=\d+\.\d{3}$")
        headers = (("a=", b"\xfe"), ("null", None), ("a=", b""))
        entries = [{"key": key, "value_base64": encoded(value)} for key, value in headers]
        await batch(app, odd, offset=str(2**62 + 1), timestamp_ms=7, value_base64=encoded(b"\x80\r\n"), headers=entries).status()
        place = {"topic": "orders", "partition": 2, "offset": 2**62 + 1}
        self.assertEqual(seen, [Record(**place, timestamp_ms=7, key=odd, ordering_key=odd, value=b"\x80\r\n", headers=headers)] * 2)
        self.assertEqual(seen[0].header("a="), b"")
        self.assertNotIn("\\x", repr(seen[0]))

    async def test_both_forms_give_the_same_odd_name(self):
        seen = []
        app = RelayApp(seen.append)
        await single(app, headers="%5Cx41%C3%B6%FF").status()
        await batch(app, None, headers=[{"key": r"\\x41ö\xff", "value_base64": None}]).status()
        self.assertEqual([record.headers for record in seen], [(("\\x41ö\ufffd", None),)] * 2)

    async def test_null_is_not_empty(self):
        seen = []
        app = RelayApp(seen.append)
        await single(app, tombstone="true").status()
        await single(app, key="").status()
        await batch(app, None, value_base64=None).status()
        await batch(app, b"").status()
        self.assertEqual([(record.key, record.value) for record in seen], [(None, None), (b"", b"")] * 2)

    async def test_a_faulty_request_runs_nothing_and_condemns_no_record(self):
        seen = []
        app = RelayApp(seen.append)
        self.assertEqual(await Request(app, {}, b"x").status(), 500)
        self.assertEqual(await Request(app, {"batch": 1}, b"[").status(), 500)
        self.assertEqual(await Request(app, {}, b"", method="GET").status(), 405)
        torn = single(app, b"half", is_whole=False)
        torn.leave()
        self.assertEqual(await torn.status(), 503)
        self.assertEqual(seen, [])


class Handlers(unittest.IsolatedAsyncioTestCase):
    async def test_exceptions(self):
        wrapped = RuntimeError("charge")
        wrapped.__cause__ = Unavailable()
        for error, status, delay in [
            (Permanent("no"), 422, None),
            (Unavailable(), 503, None),
            (wrapped, 503, None),
            (RetryAfter(1.2), 503, 2),
            (RetryAfter(timedelta(days=1)), 503, 300),
            (RetryAfter(float("nan")), 503, None),
            (ExceptionGroup("", [Permanent(), RetryAfter(3), KeyError()]), 503, 3),
            (ExceptionGroup("", [Permanent(), KeyError()]), 500, None),
            (ExceptionGroup("", [Permanent()]), 422, None),
            (ValueError("\udc80" + "é" * 500), 500, None),
            (StopIteration(), 500, None),
            (SystemExit(0), 500, None),
            (asyncio.CancelledError(), 500, None),
        ]:
            with self.subTest(error=type(error), status=status):
                app = RelayApp(raising(error))
                one, many = single(app), batch(app, b"k")
                self.assertEqual((await one.status(), await many.statuses()), (status, [status]))
                self.assertEqual(one.headers.get(b"retry-after"), delay and str(delay).encode())
                self.assertEqual(json.loads(many.body)["results"][0].get("retry_after_seconds"), delay)
                self.assertLessEqual(len(one.body), 200)

    async def test_returned_work_is_not_done_work(self):
        async def fail(_):
            raise Permanent

        async def forgets_to_await(record):
            return fail(record)

        def generator(_):
            yield

        async def async_generator(_):
            yield

        with ThreadPoolExecutor() as pool:
            for handler in [lambda record: fail(record), forgets_to_await, lambda record: pool.submit(raising(Permanent()), record)]:
                self.assertEqual(await single(RelayApp(handler)).status(), 422)
        for handler in [generator, async_generator]:
            self.assertEqual(await single(RelayApp(handler)).status(), 500)

    async def test_plain_handlers_run_side_by_side_in_the_requests_context(self):
        trace, barrier, seen = contextvars.ContextVar("trace"), threading.Barrier(40, timeout=20), []
        trace.set("t1")
        app = RelayApp(lambda _: (barrier.wait(), seen.append(trace.get())))
        self.assertEqual(await batch(app, *[None] * 40).statuses(), [204] * 40)
        self.assertEqual(seen, ["t1"] * 40)


class Order(unittest.IsolatedAsyncioTestCase):
    async def test_a_batch_runs_by_key_and_stops_a_key_at_its_failure(self):
        ran, other_key = [], asyncio.Event()

        async def handle(record):
            if record.offset == 0:
                await other_key.wait()
            ran.append(record.offset)
            other_key.set()
            if record.offset == 2:
                raise Permanent

        self.assertEqual(await batch(RelayApp(handle), b"a", b"b", b"a", b"a").statuses(), [204, 204, 422, 424])
        self.assertEqual(ran, [1, 0, 2])

    async def test_a_key_stays_locked_after_its_request_has_gone(self):
        for end in [Request.leave, lambda request: request.task.cancel()]:
            held = Held()
            app = RelayApp(held)
            first = batch(app, b"k", b"k")
            await held.started.wait()
            end(first)
            self.assertEqual(await single(app, ordering_key="k", offset=1).status(), 503)
            again = single(app, ordering_key="k")
            await settle()
            self.assertEqual(held.offsets, [0])
            held.released.set()
            self.assertEqual(await again.status(), 204)
            self.assertEqual(held.offsets, [0, 0])  # The rest of the abandoned batch was skipped.

    async def test_a_hung_thread_gives_up_its_key_and_its_place_in_the_end(self):
        started, released = threading.Event(), threading.Event()
        self.addCleanup(released.set)
        app = RelayApp(lambda record: record.attempt == 1 and (started.set(), released.wait()), threads=1)
        with mock.patch("headway_relay._caller.ORPHAN_SECONDS", 0.01):
            first = single(app, ordering_key="k")
            await asyncio.to_thread(started.wait)
            first.leave()
            self.assertEqual(await single(app, ordering_key="k", attempt=2).status(), 204)
        self.assertEqual(await first.status(), 503)

    async def test_a_joined_record_that_hangs_keeps_its_key_and_gives_it_up_in_the_end(self):
        held = Held()
        app = RelayApp(lambda record: held(record) if record.attempt == 1 else None)
        with mock.patch("headway_relay._caller.ORPHAN_SECONDS", 0.01):
            first = joined(app, b"k")
            await held.started.wait()
            later = joined(app, b"k", offset=1, attempt=2)
            self.assertEqual((await later.status(), json.loads(later.body)["status"]), (200, 503))
            first.leave()
            again = joined(app, b"k", attempt=2)
            self.assertEqual((await again.status(), json.loads(again.body)["status"]), (200, 204))
        self.assertEqual((await first.status(), json.loads(first.body)["status"]), (200, 503))

    async def test_joined_records_do_not_start_once_a_write_shows_that_the_caller_has_left(self):
        seen = []
        with mock.patch.object(Request, "send", side_effect=OSError):
            await joined(RelayApp(seen.append), b"a", b"b").task
        self.assertEqual(seen, [])

    async def test_a_request_that_was_left_while_it_queued_is_skipped(self):
        held = Held()
        app = RelayApp(lambda record: held(record), threads=1)
        first = single(app)
        await held.started.wait()
        queued = single(app, offset=1)
        await settle()
        queued.leave()
        held.released.set()
        self.assertEqual((await first.status(), await queued.status(), held.offsets), (204, 503, [0]))

    async def test_shutdown_waits_for_work_whose_request_was_cancelled(self):
        held, inbox, outbox = Held(), asyncio.Queue(), asyncio.Queue()
        app = RelayApp(held)
        request = single(app)
        await held.started.wait()
        request.task.cancel()
        for event in ["startup", "shutdown"]:
            inbox.put_nowait({"type": f"lifespan.{event}"})
        life = asyncio.create_task(app({"type": "lifespan"}, inbox.get, outbox.put))
        await settle()
        self.assertEqual(outbox.qsize(), 1)
        held.released.set()
        await life
        self.assertEqual(outbox.qsize(), 2)
