// Runs the records of each ordering key in turn, and those of different keys at once.
const { resultOf } = require("./errors.js");

/** @typedef {import("../index.js").RelayRecord} RelayRecord */
/** @typedef {import("./errors.js").Result} Result */
/** @typedef {InstanceType<typeof import("./caller.js").Caller>} Caller */
/** @typedef {{record: RelayRecord, ended?: Promise<unknown>, wake?: () => void}} Turn The work on one key, and the record it has reached. */

const done = { status: 204 };
const behindFailure = { status: 424, error: "an earlier record of its key failed" };
const keyBusy = { status: 503, error: "an earlier call for its key is still running" };

/** The work of each listener, which outlives a connection that the relay has closed. @type {Map<string | symbol, Turn>[]} */
const running = [];

/** Resolves once no handler of this process is at work. */
async function idle() {
  for (const busy of running) for (const turn of busy.values()) await endOf(turn);
}

class Turns {
  #handle;
  /** @type {Map<string | symbol, Turn>} */
  #busy = new Map();

  /** @param {import("../index.js").Handler} handle */
  constructor(handle) {
    this.#handle = handle;
    running.push(this.#busy);
  }

  /** @param {RelayRecord[]} records @param {Caller} caller @returns {Promise<Result[]>} */
  async run(records, caller) {
    /** @type {Map<string | symbol, RelayRecord[]>} */
    const byKey = new Map();
    for (const record of records) {
      const key = keyOf(record);
      const ofKey = byKey.get(key) ?? [];
      ofKey.push(record);
      byKey.set(key, ofKey);
    }
    /** @type {Map<RelayRecord, Result>} */
    const results = new Map();
    await caller.look();
    await Promise.all([...byKey].map(([key, ofKey]) => this.#takeTurn(key, ofKey, caller, results)));
    return records.map((record) => results.get(record) ?? behindFailure);
  }

  /**
   * Runs one record, and reports once. It makes as few promises as it can, since they are most of what a record costs.
   * @param {RelayRecord} record @param {Caller} caller @param {(result: Result) => void} report
   * @returns {(() => void) | undefined} frees the key of a handler that hangs
   */
  start(record, caller, report) {
    const [key, handle] = [keyOf(record), this.#handle];
    if (this.#busy.has(key) || caller.hasLeft) {
      void this.run([record], caller).then(([result]) => report(result));
      return undefined;
    }
    /** @type {Turn} */
    const turn = { record, ended: undefined, wake: undefined };
    this.#busy.set(key, turn);
    let over = false;
    const end = (/** @type {Result} */ result = keyBusy) => {
      if (over) return;
      over = true;
      this.#busy.delete(key);
      turn.wake?.();
      report(result);
    };
    try {
      Promise.resolve(handle(record)).then(() => end(done), (error) => end(resultOf(error)));
    } catch (error) {
      end(resultOf(error));
    }
    return end;
  }

  /** @param {string | symbol} key @param {RelayRecord[]} records @param {Caller} caller @param {Map<RelayRecord, Result>} results */
  async #takeTurn(key, records, caller, results) {
    /** @type {Turn} */
    const turn = { record: records[0] };
    // Work goes on when the relay hangs up or is killed, and nothing may overtake it. A record that is
    // sent again waits for itself, so that one which always hangs is seen to. Any other is not to blame.
    let earlier;
    while ((earlier = this.#busy.get(key)) && samePlace(earlier.record, turn.record) && !caller.hasLeft) await endOf(earlier);
    if (this.#busy.has(key)) {
      results.set(records[0], keyBusy);
      return;
    }
    this.#busy.set(key, turn);
    turn.ended = Promise.race([this.#runInOrder(turn, records, caller, results), caller.longGone]).finally(() => this.#busy.delete(key));
    await turn.ended;
  }

  /** @param {Turn} turn @param {RelayRecord[]} records @param {Caller} caller @param {Map<RelayRecord, Result>} results */
  async #runInOrder(turn, records, caller, results) {
    const handle = this.#handle;
    for (const record of records) {
      if (record !== records[0]) await caller.look();
      if (caller.hasLeft) return; // Nobody would hear of the result, so the record will come again.
      turn.record = record;
      try {
        await handle(record);
        results.set(record, done);
      } catch (error) {
        results.set(record, resultOf(error));
        return;
      }
    }
  }
}

/** @param {RelayRecord} record */
function keyOf({ topic, orderingKey }) {
  return orderingKey ? `${topic.length}/${topic}${orderingKey.toString("latin1")}` : Symbol("unordered");
}

/** @param {RelayRecord} a @param {RelayRecord} b */
function samePlace(a, b) {
  return a.partition === b.partition && a.offset === b.offset;
}

/** @param {Turn} turn */
function endOf(turn) {
  return (turn.ended ??= new Promise((resolve) => (turn.wake = () => resolve(undefined))));
}

module.exports = { idle, Turns };
