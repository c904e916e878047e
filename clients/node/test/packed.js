// Writes the body of a joined request, as docs/relay.md describes it.

function int32(n) {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(n);
  return bytes;
}

function int64(n) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(n));
  return bytes;
}

const field = (data) => (data === null ? [int32(-1)] : [int32(Buffer.byteLength(data)), Buffer.from(data)]);

function pack(records) {
  return Buffer.concat(records.flatMap(({ topic, partition, offset, attempt, timestamp, key, orderingKey, value, headers }) => [
    int32(partition), int64(offset), int64(timestamp ?? -(2n ** 63n)), int32(attempt), int32(headers.length),
    ...[topic, key, orderingKey, value, ...headers.flatMap((header) => [header.key, header.value])].flatMap(field),
  ]));
}

module.exports = { pack };
