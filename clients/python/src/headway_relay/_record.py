"""Records, and how the relay's requests spell them."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_to_bytes


@dataclass(frozen=True, kw_only=True, slots=True)
class Record:
    """One record, with its exact bytes. The defaults are for your tests. Its repr leaves the data out, so it is safe to log."""

    topic: str = ""
    partition: int = 0
    offset: int = 0
    attempt: int = 1
    """Its calls so far, from 1."""
    timestamp_ms: int | None = None
    key: bytes | None = field(default=None, repr=False)
    value: bytes | None = field(default=None, repr=False)
    """None for a tombstone."""
    headers: tuple[tuple[str, bytes | None], ...] = field(default=(), repr=False)
    """In order, with repeats."""
    ordering_key: bytes | None = field(default=None, repr=False)
    """The same for the records of a topic that must run in turn."""

    def header(self, name: str) -> bytes | None:
        """Return the value of the last header of that name, if there is one."""
        return dict(self.headers).get(name)


def decode_one(fields: Mapping[bytes, bytes], body: bytes) -> Record:
    timestamp, headers = fields.get(b"headway-timestamp"), fields.get(b"headway-headers")
    pairs = [] if headers is None else [pair.partition(b"=") for pair in headers.split(b"&")]
    return Record(
        topic=unquote(fields[b"headway-topic"]),
        partition=int(fields[b"headway-partition"]),
        offset=int(fields[b"headway-offset"]),
        attempt=int(fields[b"headway-attempt"]),
        timestamp_ms=None if timestamp is None else int(timestamp),
        key=_from_percent(fields.get(b"headway-key")),
        value=None if b"headway-tombstone" in fields else body,
        headers=tuple((unquote(name), unquote_to_bytes(value) if equals else None) for name, equals, value in pairs),
        ordering_key=_from_percent(fields.get(b"headway-ordering-key")),
    )


def decode_batch(body: bytes) -> list[Record]:
    return [
        Record(
            topic=_from_escaped(entry["topic"]),
            partition=entry["partition"],
            offset=int(entry["offset"]),
            attempt=entry["attempt"],
            timestamp_ms=entry["timestamp_ms"],
            key=_from_base64(entry["key_base64"]),
            value=_from_base64(entry["value_base64"]),
            headers=tuple((_from_escaped(header["key"]), _from_base64(header["value_base64"])) for header in entry["headers"]),
            ordering_key=_from_base64(entry["ordering_key_base64"]),
        )
        for entry in json.loads(body)["records"]
    ]


def _from_escaped(name: str) -> str:
    r"""In a batch, a name has its backslashes doubled, and \xNN for a byte that is not UTF-8. Give it as a single record does."""
    if "\\" not in name:
        return name
    raw = re.sub(rb"\\(?:\\|x(..))", lambda escape: bytes([int(escape[1], 16)]) if escape[1] else b"\\", name.encode())
    return raw.decode(errors="replace")


def _from_percent(text: bytes | None) -> bytes | None:
    return None if text is None else unquote_to_bytes(text)


def _from_base64(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text, validate=True)
