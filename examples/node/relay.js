// Turns a function of one record into a listener for the requests of `headway relay`,
// single or batched. It needs only Node.js: copy it into your service.
import { buffer } from "node:stream/consumers";
import { format } from "node:util";

/**
 * @typedef {object} KafkaRecord
 * @property {string} topic
 * @property {number} partition
 * @property {string} offset A string, since a number cannot hold every offset.
 * @property {number} attempt Counts from 1.
 * @property {number | null} timestamp Unix milliseconds.
 * @property {Buffer | null} key
 * @property {Buffer | null} value Null for a tombstone.
 * @property {{key: string, value: Buffer | null}[]} headers In order, with repeats.
 * @property {Buffer | null} orderingKey The same for the records of a topic that must run in turn.
 */
/** @typedef {(record: KafkaRecord) => void | Promise<void>} Handler */
/** @typedef {import("node:http").IncomingMessage & {body?: unknown, rawBody?: unknown}} Request */
/** @typedef {{status: number, error?: string}} Result */
/** @typedef {{record: KafkaRecord, ended?: Promise<unknown>}} Turn The work on one ordering key. */

/** The record can never succeed, so the relay dead-letters it. */
export class BadRecord extends Error {}

/** A dependency is down or overloaded, so the relay backs off and blames no record. */
export class Unavailable extends Error {}

/** How long a handler keeps its key after the relay has hung up on it. */
const orphanMilliseconds = 5 * 60 * 1000;

const bodyTaken =
  "another middleware has read the request's body, so the record's bytes are gone: " +
  "mount relayListener before body parsers such as express.json()";

/**
 * @param {Handler} handle
 * @returns {import("node:http").RequestListener}
 */
export function relayListener(handle) {
  /** The ordering keys that are being worked on. @type {Map<string | symbol, Turn>} */
  const busy = new Map();
  let warned = false;
  return async (request, response) => {
    try {
      const isBatch = "headway-batch" in request.headers;
      const body = await readBody(request, isBatch);
      if (body === null) {
        if (!warned) console.error(`headway: ${bodyTaken}`);
        warned = true;
        response.writeHead(503).end(bodyTaken); // Unlike 500, it counts against no record.
        return;
      }
      const began = performance.now();
      const records = isBatch ? decodeBatch(body) : [decodeOne(request.headers, body)];
      const results = await runAll(records, handle, busy, response);
      const timing = { "Server-Timing": `total;dur=${(performance.now() - began).toFixed(3)}` };
      if (isBatch) {
        response.writeHead(200, timing).end(JSON.stringify({ results }));
      } else {
        response.writeHead(results[0].status, timing).end(results[0].error);
      }
    } catch (error) {
      // Not 400, which would dead-letter a record for a fault of the request.
      response.writeHead(500).end(String(error));
    }
  };
}

/**
 * Gives null if a body parser came first, and kept too little to restore what the relay sent.
 * @param {Request} request
 * @param {boolean} isBatch
 * @returns {Promise<Buffer | null>}
 */
async function readBody(request, isBatch) {
  if (!request.readableDidRead && !request.readableEncoding) return buffer(request);
  const kept = [request.rawBody, request.body].find((body) => Buffer.isBuffer(body));
  if (kept) return kept;
  // A batch holds its bytes in base64, so parsing it loses nothing.
  if (isBatch && Array.isArray(Object(request.body).records)) return Buffer.from(JSON.stringify(request.body));
  return null;
}

/**
 * Runs the records of each ordering key in turn, and those of different keys at once.
 * @param {KafkaRecord[]} records
 * @param {Handler} handle
 * @param {Map<string | symbol, Turn>} busy
 * @param {import("node:http").ServerResponse} response
 */
async function runAll(records, handle, busy, response) {
  /** @type {Map<string | symbol, number[]>} */
  const indexesByKey = new Map();
  records.forEach(({ topic, orderingKey }, index) => {
    const key = orderingKey ? `${topic}/${orderingKey.toString("hex")}` : Symbol("unordered");
    const indexes = indexesByKey.get(key) ?? [];
    indexes.push(index);
    indexesByKey.set(key, indexes);
  });
  // A record must not overtake a failed one of its key. The relay sends it again.
  /** @type {Result[]} */
  const results = records.map(() => ({ status: 424, error: "an earlier record of its key failed" }));
  const givenUp = new Promise((resolve) => {
    response.once("close", () => response.writableEnded || setTimeout(resolve, orphanMilliseconds).unref());
  });
  /** @param {Turn} turn @param {number[]} indexes */
  const run = async (turn, indexes) => {
    for (const index of indexes) {
      turn.record = records[index];
      results[index] = await resultOf(turn.record, handle);
      if (results[index].status !== 204 || response.destroyed) break;
    }
  };
  const turns = [...indexesByKey].map(async ([key, indexes]) => {
    /** @type {Turn} */
    const turn = { record: records[indexes[0]] };
    // Work goes on when the relay hangs up or is killed, and nothing may overtake it. A record that is
    // sent again waits for itself, so that one which always hangs is seen to. Any other is not to blame.
    while (isSame(busy.get(key)?.record, turn.record) && !response.destroyed) await busy.get(key)?.ended;
    if (busy.has(key) || response.destroyed) {
      results[indexes[0]] = { status: 503, error: "an earlier call for its key is still running" };
      return;
    }
    busy.set(key, turn);
    turn.ended = Promise.race([run(turn, indexes), givenUp]);
    await turn.ended;
    busy.delete(key);
  });
  await Promise.all(turns);
  return results;
}

/** @param {KafkaRecord | undefined} a @param {KafkaRecord} b */
function isSame(a, b) {
  return a?.partition === b.partition && a.offset === b.offset;
}

/** @param {KafkaRecord} record @param {Handler} handle @returns {Promise<Result>} */
async function resultOf(record, handle) {
  try {
    await handle(record);
    return { status: 204 };
  } catch (error) {
    const status = error instanceof BadRecord ? 422 : error instanceof Unavailable ? 503 : 500;
    // The relay keeps only this much, and refuses a batch's reply if it is very long.
    return { status, error: format("%s", error instanceof Error ? error.message : error).slice(0, 200) };
  }
}

/** @param {import("node:http").IncomingHttpHeaders} headers @param {Buffer} body @returns {KafkaRecord} */
function decodeOne(headers, body) {
  const field = (/** @type {string} */ name) => headers[`headway-${name}`]?.toString();
  const [topic, offset, timestamp] = [field("topic"), field("offset"), field("timestamp")];
  if (topic === undefined || offset === undefined) {
    throw new Error("the request is not from headway relay");
  }
  return {
    topic: decodeURIComponent(topic),
    partition: Number(field("partition")),
    offset,
    attempt: Number(field("attempt")),
    timestamp: timestamp === undefined ? null : Number(timestamp),
    key: fromPercent(field("key")),
    orderingKey: fromPercent(field("ordering-key")),
    value: field("tombstone") ? null : body,
    headers: (field("headers")?.split("&") ?? []).map((pair) => {
      const [key, value] = pair.split("=");
      return { key: String(fromPercent(key)), value: fromPercent(value) };
    }),
  };
}

/**
 * decodeURIComponent throws on bytes that are not UTF-8, and URLSearchParams replaces them.
 * @param {string | undefined} text
 */
function fromPercent(text) {
  if (text === undefined) return null;
  return Buffer.from(text.replace(/%(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16))), "latin1");
}

/**
 * @typedef {Pick<KafkaRecord, "topic" | "partition" | "offset" | "attempt"> & {
 *   timestamp_ms: number | null, key_base64: string | null, value_base64: string | null, ordering_key_base64: string | null,
 *   headers: {key: string, value_base64: string | null}[]}} BatchRecord
 */

/** @param {Buffer} body @returns {KafkaRecord[]} */
function decodeBatch(body) {
  /** @type {{records: BatchRecord[]}} */
  const { records } = JSON.parse(body.toString());
  return records.map(({ topic, partition, offset, attempt, ...encoded }) => ({
    topic,
    partition,
    offset,
    attempt,
    timestamp: encoded.timestamp_ms,
    key: fromBase64(encoded.key_base64),
    orderingKey: fromBase64(encoded.ordering_key_base64),
    value: fromBase64(encoded.value_base64),
    headers: encoded.headers.map((header) => ({ key: header.key, value: fromBase64(header.value_base64) })),
  }));
}

/** @param {string | null} text */
function fromBase64(text) {
  return text === null ? null : Buffer.from(text, "base64");
}
