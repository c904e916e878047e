// Decodes the body of a joined request: see docs/relay.md.

/** @typedef {import("../index.js").RelayRecord} RelayRecord */

/** The numbers that begin a record: partition, offset, timestamp, attempt and how many headers it has. */
const numbersBytes = 28;
const nullLength = -1;
/** The upper half of the lowest 64-bit number. */
const noTimestamp = -(2 ** 31);
/** Up to this upper half, a number holds a 64-bit one exactly. */
const exactBelow = 2 ** 21;

/**
 * Keys and values are views of the body, since a copy of each would cost more than all the rest.
 * @param {Buffer} body
 * @param {number} count
 * @returns {RelayRecord[]}
 */
function decodePacked(body, count) {
  const reader = new Reader(body);
  const records = [];
  while (!reader.ended) records.push(reader.record());
  if (records.length !== count) throw malformed();
  return records;
}

class Reader {
  #body;
  #view;
  #at = 0;
  /** The last topic, and where its bytes are. Most records have that of the one before. */
  #topic = "";
  #topicAt = 0;
  #topicLength = 0;

  /** @param {Buffer} body */
  constructor(body) {
    this.#body = body;
    this.#view = new DataView(body.buffer, body.byteOffset, body.length);
  }

  get ended() {
    return this.#at === this.#body.length;
  }

  /** @returns {RelayRecord} */
  record() {
    const [view, at] = [this.#view, this.#skip(numbersBytes)];
    return {
      topic: this.#nextTopic(),
      partition: view.getInt32(at),
      offset: String(Math.abs(view.getInt32(at + 4)) < exactBelow ? this.#int64(at + 4) : view.getBigInt64(at + 4)),
      attempt: view.getInt32(at + 20),
      timestamp: view.getInt32(at + 12) === noTimestamp ? null : this.#int64(at + 12),
      key: this.#bytes(),
      orderingKey: this.#bytes(),
      value: this.#bytes(),
      headers: this.#headers(view.getInt32(at + 24)),
    };
  }

  /** Returns where those bytes begin. @param {number} length */
  #skip(length) {
    if (length < 0 || length > this.#body.length - this.#at) throw malformed();
    this.#at += length;
    return this.#at - length;
  }

  /** @param {number} at */
  #int64(at) {
    return this.#view.getInt32(at) * 2 ** 32 + this.#view.getUint32(at + 4);
  }

  #length() {
    return this.#view.getInt32(this.#skip(4));
  }

  #bytes() {
    const length = this.#length();
    return length === nullLength ? null : this.#body.subarray(this.#skip(length), this.#at);
  }

  #nextTopic() {
    const length = this.#length();
    const [body, at] = [this.#body, this.#skip(length)];
    let same = length === this.#topicLength;
    for (let i = 0; same && i < length; i++) same = body[at + i] === body[this.#topicAt + i];
    if (!same) [this.#topic, this.#topicAt, this.#topicLength] = [body.toString("utf8", at, at + length), at, length];
    return this.#topic;
  }

  /** @param {number} count */
  #headers(count) {
    const headers = [];
    while (headers.length < count) {
      headers.push({ key: this.#body.toString("utf8", this.#skip(this.#length()), this.#at), value: this.#bytes() });
    }
    return headers;
  }
}

function malformed() {
  return new Error("the joined request is malformed");
}

module.exports = { decodePacked };
