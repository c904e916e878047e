// The decoder of joined requests, on seeded random records.
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { decodePacked } = require("../lib/packed.js");
const { pack } = require("./packed.js");

let seed = 1;
const below = (n) => (seed = (seed * 48271) % (2 ** 31 - 1)) % n;
const oneOf = (...choices) => choices[below(choices.length)];
const some = (most, make) => Array.from({ length: below(most + 1) }, make);
const bytes = () => oneOf(null, Buffer.from(some(20, () => oneOf(0, 255, below(256)))));
const name = () => oneOf("", "orders", "orderz", "order", "größe", "\\x41");

const record = () => ({
  topic: name(),
  partition: below(2 ** 31),
  offset: String(oneOf(0n, 2n ** 32n, 2n ** 53n - 2n, 2n ** 63n - 4n) + BigInt(below(4))),
  attempt: 1 + below(9),
  timestamp: oneOf(null, 0, -1, 1_800_000_000_000 + below(2 ** 31)),
  key: bytes(),
  orderingKey: bytes(),
  value: bytes(),
  headers: some(3, () => ({ key: name(), value: bytes() })),
});

test("packed records come out exactly, and no part of a body passes for the whole", () => {
  for (let round = 0; round < 200; round++) {
    const records = some(5, record);
    const body = pack(records);
    assert.deepEqual(decodePacked(body, records.length), records);
    assert.throws(() => decodePacked(body, records.length + 1), /malformed/);
    for (let cut = 0; cut < body.length; cut += 1 + below(8)) {
      assert.throws(() => decodePacked(body.subarray(0, cut), records.length), /malformed/);
    }
  }
});

test("a damaged body is refused, or read within its bounds", () => {
  for (let round = 0; round < 5000; round++) {
    const body = pack([record(), record()]);
    body[below(body.length)] = oneOf(0x7f, 0x80, 0xff, below(256));
    let records = [];
    try {
      records = decodePacked(body, 2);
    } catch (error) {
      assert.match(error.message, /malformed/);
    }
    for (const { key, value } of records) assert.ok([key, value].every((data) => data === null || body.includes(data)));
  }
});
