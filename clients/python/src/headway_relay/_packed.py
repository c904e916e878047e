"""The body of a joined request."""

import struct

from ._record import Record

_NUMBERS = struct.Struct(">iqqii")
_LENGTH = struct.Struct(">i")
_NULL_LENGTH = -1
_NO_TIMESTAMP = -(2**63)


def decode_packed(body: bytes, count: int) -> list[Record]:
    """Raise ValueError unless the body is exactly so many records."""
    reader, records = _Reader(body), []
    try:
        while not reader.has_ended():
            records.append(reader.record())
    except struct.error as error:
        raise ValueError("a record is cut short") from error
    if len(records) != count:
        raise ValueError("the number of records is wrong")
    return records


class _Reader:
    def __init__(self, body: bytes) -> None:
        self._body, self._at = body, 0

    def has_ended(self) -> bool:
        return self._at == len(self._body)

    def record(self) -> Record:
        partition, offset, timestamp, attempt, headers = _NUMBERS.unpack_from(self._body, self._at)
        self._at += _NUMBERS.size
        return Record(
            partition=partition,
            offset=offset,
            timestamp_ms=None if timestamp == _NO_TIMESTAMP else timestamp,
            attempt=attempt,
            topic=self._name(),
            key=self._bytes(),
            ordering_key=self._bytes(),
            value=self._bytes(),
            headers=tuple([(self._name(), self._bytes()) for _ in range(headers)]),
        )

    def _bytes(self) -> bytes | None:
        (length,) = _LENGTH.unpack_from(self._body, self._at)
        self._at = start = self._at + _LENGTH.size
        if length == _NULL_LENGTH:
            return None
        if not 0 <= length <= len(self._body) - start:
            raise ValueError("a length is wrong")
        self._at += length
        return self._body[start : self._at]

    def _name(self) -> str:
        if (name := self._bytes()) is None:
            raise ValueError("a name is null")
        return name.decode(errors="replace")
