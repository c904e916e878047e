// Answers a joined request: its records run at once, and each result is sent as it is known.
const { setImmediate: nextPass } = require("node:timers/promises");
const { keyBusy } = require("./turns.js");

/** Handlers that block may keep the results of others waiting for this long. */
const sliceMs = 10;
const headers = { "Content-Type": "application/vnd.headway.results", "X-Accel-Buffering": "no" };

/**
 * @param {import("node:http").ServerResponse} response
 * @param {import("../index.js").RelayRecord[]} records
 * @param {InstanceType<typeof import("./turns.js").Turns>} turns
 * @param {import("./turns.js").Caller} caller
 */
async function answerJoined(response, records, turns, caller) {
  let [lines, left, begun] = ["", records.length, false];
  const flush = () => {
    if (response.writableEnded || (response.headersSent && !begun)) return; // A middleware's timeout has answered.
    if (!begun) response.writeHead(200, headers);
    begun = true;
    if (left === 0) response.end(lines);
    else response.write(lines);
    lines = "";
  };
  /** @type {number[]} */
  const began = [];
  /** @type {ReturnType<typeof turns.start>[]} */
  const running = [];
  /** @type {import("./turns.js").Report} */
  const report = (index, result) => {
    running[index] = undefined;
    left--;
    if (lines === "") setImmediate(flush); // One write for all that end in this pass of the event loop.
    lines += result.status === 204
      ? `{"index":${index},"status":204,"duration_ms":${Math.round((performance.now() - began[index]) * 100)}e-2}\n`
      : `${JSON.stringify({ index, ...result })}\n`;
  };
  void caller.longGone.then(() => running.forEach((turn, index) => turn && turns.release(turn) && report(index, keyBusy)));
  let since = -Infinity;
  for (let index = 0; index < records.length; index++) {
    let now = performance.now();
    if (now - since > sliceMs) {
      if (index > 0) await nextPass().then(() => nextPass());
      await caller.look();
      since = now = performance.now();
    }
    began[index] = now;
    running[index] = turns.start(records[index], caller, index, report);
  }
}

module.exports = { answerJoined };
