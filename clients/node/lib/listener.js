// Answers the requests of `headway relay`.
const { Caller } = require("./caller.js");
const { answerJoined } = require("./joined.js");
const { decodePacked } = require("./packed.js");
const { decodeBatch, decodeOne, isFromRelay } = require("./records.js");
const { Turns } = require("./turns.js");

const bodyTaken =
  "a body parser has read the request, so the record's bytes are gone: " +
  "pass the server to serveRelay, or mount relayListener before body parsers";

/** @type {typeof import("../index.js").relayListener} */
const relayListener = (handle) => {
  if (typeof handle !== "function") throw new TypeError("headway: the handler must be a function");
  const turns = new Turns(handle);
  let lastFault = "";
  return async (request, response) => {
    if (!isFromRelay(request)) {
      // Not 400, which would dead-letter a record whose headers a proxy has dropped.
      answer(response, 503, {}, "the request is not from headway relay: it has no Headway headers");
      return;
    }
    const caller = new Caller(request, response);
    try {
      const body = await readBody(request);
      if (body === null) return;
      const joined = request.headers["headway-joined"];
      if (joined !== undefined) await answerJoined(response, decodePacked(body, Number(joined)), turns, caller);
      else await handleBody(request, response, body, (records) => turns.run(records, caller));
    } catch (error) {
      const fault = error instanceof Error ? error.message : String(error);
      if (fault !== lastFault) console.error(`headway: ${fault}`);
      lastFault = fault;
      answer(response, 503, {}, fault); // Unlike 500, it counts against no record.
    }
  };
};

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 * @param {Buffer} body
 * @param {(records: import("../index.js").RelayRecord[]) => Promise<import("./errors.js").Result[]>} run
 */
async function handleBody(request, response, body, run) {
  const began = performance.now();
  const isBatch = "headway-batch" in request.headers;
  const results = await run(isBatch ? decodeBatch(body) : [decodeOne(request.headers, body)]);
  /** @type {Record<string, string>} */
  const headers = { "Server-Timing": `total;dur=${(performance.now() - began).toFixed(3)}`, "Headway-Accept": "joined" };
  if (isBatch) {
    answer(response, 200, { ...headers, "Content-Type": "application/json" }, JSON.stringify({ results }));
    return;
  }
  const [{ status, error, retry_after_seconds: seconds }] = results;
  if (seconds) headers["Retry-After"] = String(Math.ceil(seconds));
  answer(response, status, headers, error);
}

/**
 * @param {import("node:http").ServerResponse} response
 * @param {number} status
 * @param {Record<string, string>} headers
 * @param {string} [text]
 */
function answer(response, status, headers, text) {
  if (response.headersSent) return; // A middleware's timeout has answered.
  response.writeHead(status, text ? { "Content-Type": "text/plain; charset=utf-8", ...headers } : headers).end(text);
}

/**
 * Gives null if the caller leaves first. It refuses even a body that a parser has kept whole: the relay would
 * then trust the service, and take that parser's 400 or 413 for another record as the record's fault.
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<Buffer | null>}
 */
function readBody(request) {
  return new Promise((resolve, reject) => {
    if (request.readableDidRead || request.readableEnded || request.readableEncoding) return reject(new Error(bodyTaken));
    if (request.destroyed) return resolve(null);
    /** @type {Buffer[]} */
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
    request.on("close", () => resolve(null));
    request.resume();
  });
}

module.exports = { relayListener };
