// Decodes the relay's requests: see docs/relay.md.

/** @typedef {import("../index.js").RelayRecord} RelayRecord */
/**
 * @typedef {Pick<RelayRecord, "topic" | "partition" | "offset" | "attempt"> & {
 *   timestamp_ms: number | null, key_base64: string | null, value_base64: string | null, ordering_key_base64?: string | null,
 *   headers: {key: string, value_base64: string | null}[]}} BatchRecord
 */

/** @param {import("node:http").IncomingHttpHeaders} headers @param {Buffer} body @returns {RelayRecord} */
function decodeOne(headers, body) {
  const field = (/** @type {string} */ name) => headers[name]?.toString();
  const timestamp = field("headway-timestamp");
  return {
    topic: String(fromPercent(field("headway-topic"))),
    partition: Number(field("headway-partition")),
    offset: String(field("headway-offset")),
    attempt: Number(field("headway-attempt")),
    timestamp: timestamp === undefined ? null : Number(timestamp),
    key: fromPercent(field("headway-key")),
    orderingKey: fromPercent(field("headway-ordering-key")),
    value: field("headway-tombstone") ? null : body,
    headers: (field("headway-headers")?.split("&") ?? []).map((pair) => {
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

/** @param {Buffer} body @returns {RelayRecord[]} */
function decodeBatch(body) {
  return parseBatch(body).map((encoded) => {
    if (encoded.ordering_key_base64 === undefined) throw new Error("the batch has no ordering keys: upgrade the relay");
    return {
      topic: fromEscaped(encoded.topic),
      partition: encoded.partition,
      offset: encoded.offset,
      attempt: encoded.attempt,
      timestamp: encoded.timestamp_ms,
      key: fromBase64(encoded.key_base64),
      orderingKey: fromBase64(encoded.ordering_key_base64),
      value: fromBase64(encoded.value_base64),
      headers: encoded.headers.map((header) => ({ key: fromEscaped(header.key), value: fromBase64(header.value_base64) })),
    };
  });
}

/** @param {Buffer} body @returns {BatchRecord[]} */
function parseBatch(body) {
  try {
    return JSON.parse(body.toString()).records;
  } catch {
    throw new Error("the batch is not JSON"); // The parser's own error would quote it.
  }
}

/**
 * In a batch, a name has its backslashes doubled, and \xNN for a byte that is not UTF-8. It comes out as it does from a single record.
 * @param {string} name
 */
function fromEscaped(name) {
  if (!name.includes("\\")) return name;
  const escaped = Buffer.from(name).toString("latin1");
  const bytes = escaped.replace(/\\(?:\\|x(..))/g, (_, hex) => (hex ? String.fromCharCode(parseInt(hex, 16)) : "\\"));
  return Buffer.from(bytes, "latin1").toString();
}

/** @param {string | null} text */
function fromBase64(text) {
  return text === null ? null : Buffer.from(text, "base64");
}

/** @param {import("node:http").IncomingMessage} request */
function isFromRelay({ headers }) {
  return "headway-batch" in headers || "headway-joined" in headers || ("headway-topic" in headers && "headway-offset" in headers);
}

module.exports = { decodeBatch, decodeOne, isFromRelay };
