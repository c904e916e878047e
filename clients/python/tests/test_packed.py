import contextlib
import random
import struct
import unittest

from headway_relay import Record
from headway_relay._packed import decode_packed


def pack(records):
    """Write the body of a joined request, as docs/relay.md describes it."""
    parts = []
    for r in records:
        timestamp = -(2**63) if r.timestamp_ms is None else r.timestamp_ms
        parts.append(struct.pack(">iqqii", r.partition, r.offset, timestamp, r.attempt, len(r.headers)))
        headers = [part for name, value in r.headers for part in (name.encode(), value)]
        for data in [r.topic.encode(), r.key, r.ordering_key, r.value, *headers]:
            parts.append(struct.pack(">i", -1) if data is None else struct.pack(">i", len(data)) + data)
    return b"".join(parts)


class Packed(unittest.TestCase):
    def setUp(self):
        self.random = random.Random(1)

    def data(self):
        return self.random.choice([None, b"", b"\xff" * 4, self.random.randbytes(self.random.randrange(20))])

    def name(self):
        return self.random.choice(["", "orders", "größe", "\\x41"])

    def record(self):
        return Record(
            topic=self.name(),
            partition=self.random.getrandbits(31),
            offset=self.random.getrandbits(63),
            attempt=self.random.randint(1, 9),
            timestamp_ms=self.random.choice([None, 0, -1, self.random.getrandbits(42)]),
            key=self.data(),
            ordering_key=self.data(),
            value=self.data(),
            headers=tuple((self.name(), self.data()) for _ in range(self.random.randrange(4))),
        )

    def test_records_come_out_exactly_and_no_part_of_a_body_passes_for_the_whole(self):
        for _ in range(100):
            records = [self.record() for _ in range(self.random.randrange(5))]
            body = pack(records)
            self.assertEqual(decode_packed(body, len(records)), records)
            self.assertRaises(ValueError, decode_packed, body, len(records) + 1)
            for cut in range(len(body)):
                self.assertRaises(ValueError, decode_packed, body[:cut], len(records))

    def test_a_damaged_body_raises_nothing_but_value_error(self):
        for _ in range(5000):
            body = bytearray(pack([self.record(), self.record()]))
            body[self.random.randrange(len(body))] = self.random.choice([0x7F, 0x80, 0xFF, self.random.randrange(256)])
            with contextlib.suppress(ValueError):
                self.assertEqual(len(decode_packed(bytes(body), 2)), 2)
