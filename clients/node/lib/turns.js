// Runs the records of each ordering key in turn, and those of different keys at once.
const { resultOf } = require("./errors.js");

/** @typedef {import("../index.js").RelayRecord} RelayRecord */
/** @typedef {import("./errors.js").Result} Result */
/** @typedef {InstanceType<typeof import("./caller.js").Caller>} Caller */
/** @typedef {Map<string | symbol, Turn>} Keys */
/** @typedef {(index: number, result: Result) => void} Report */

const done = { status: 204 };
const behindFailure = { status: 424, error: "an earlier record of its key failed" };
const keyBusy = { status: 503, error: "an earlier call for its key is still running" };

/** The work of each listener, which outlives a connection that the relay has closed. @type {Map<string, Keys>[]} */
const running = [];

/** Resolves once no handler of this process is at work. */
async function idle() {
  for (const topics of running) for (const keys of topics.values()) for (const turn of keys.values()) await turn.ended();
}

/** The work on one key. It does not hold its record, which the collector would have to copy while the handler waits. */
class Turn {
  /** @type {Promise<void> | undefined} */
  #ended;
  /** @type {(() => void) | undefined} */
  #wake;
  over = false;

  /** @param {string | symbol} key @param {RelayRecord} record */
  constructor(key, { topic, partition, offset }) {
    this.topic = topic;
    this.key = key;
    this.partition = partition;
    this.offset = offset;
  }

  /** @param {RelayRecord} record */
  isAt({ partition, offset }) {
    return this.partition === partition && this.offset === offset;
  }

  ended() {
    return (this.#ended ??= new Promise((resolve) => (this.#wake = resolve)));
  }

  end() {
    this.over = true;
    this.#wake?.();
  }
}

class Turns {
  #handle;
  /** By topic. One map would need a longer string for each record. @type {Map<string, Keys>} */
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
      const [{ topic }, own] = [record, keyOf(record)];
      const key = typeof own === "string" ? `${topic.length}/${topic}${own}` : own;
      const ofKey = byKey.get(key) ?? [];
      ofKey.push(record);
      byKey.set(key, ofKey);
    }
    /** @type {Map<RelayRecord, Result>} */
    const results = new Map();
    await caller.look();
    await Promise.all([...byKey.values()].map((ofKey) => this.#takeTurn(ofKey, caller, results)));
    return records.map((record) => results.get(record) ?? behindFailure);
  }

  /**
   * Runs one record of a joined request, and reports once. It makes as few objects as it can, since they are most of what a record costs.
   * @param {RelayRecord} record @param {Caller} caller @param {number} index @param {Report} report
   * @returns {Turn | undefined} what to give up if the handler hangs
   */
  start(record, caller, index, report) {
    const turn = caller.hasLeft ? undefined : this.#claim(keyOf(record), record);
    if (!turn) {
      void this.run([record], caller).then(([result]) => report(index, result));
      return undefined;
    }
    const handle = this.#handle;
    try {
      Promise.resolve(handle(record)).then(
        () => this.release(turn) && report(index, done),
        (error) => this.release(turn) && report(index, resultOf(error)),
      );
    } catch (error) {
      this.release(turn);
      report(index, resultOf(error));
    }
    return turn;
  }

  /** Frees the key, and says whether the turn still had it. @param {Turn} turn */
  release(turn) {
    const keys = this.#busy.get(turn.topic);
    if (turn.over || !keys) return false;
    keys.delete(turn.key);
    if (keys.size === 0) this.#busy.delete(turn.topic);
    turn.end();
    return true;
  }

  /** Gives nothing if the key is busy. @param {string | symbol} key @param {RelayRecord} record */
  #claim(key, record) {
    let keys = this.#busy.get(record.topic);
    if (!keys) this.#busy.set(record.topic, (keys = new Map()));
    if (keys.has(key)) return undefined;
    const turn = new Turn(key, record);
    keys.set(key, turn);
    return turn;
  }

  /** @param {RelayRecord[]} records @param {Caller} caller @param {Map<RelayRecord, Result>} results */
  async #takeTurn(records, caller, results) {
    const [first, key] = [records[0], keyOf(records[0])];
    // Work goes on when the relay hangs up or is killed, and nothing may overtake it. A record that is
    // sent again waits for itself, so that one which always hangs is seen to. Any other is not to blame.
    let earlier;
    while ((earlier = this.#busy.get(first.topic)?.get(key))?.isAt(first) && !caller.hasLeft) await earlier?.ended();
    const turn = this.#claim(key, first);
    if (!turn) {
      results.set(first, keyBusy);
      return;
    }
    await Promise.race([this.#runInOrder(turn, records, caller, results), caller.longGone]).finally(() => this.release(turn));
  }

  /** @param {Turn} turn @param {RelayRecord[]} records @param {Caller} caller @param {Map<RelayRecord, Result>} results */
  async #runInOrder(turn, records, caller, results) {
    const handle = this.#handle;
    for (const record of records) {
      if (record !== records[0]) await caller.look();
      if (caller.hasLeft) return; // Nobody would hear of the result, so the record will come again.
      [turn.partition, turn.offset] = [record.partition, record.offset];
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
function keyOf({ orderingKey }) {
  return orderingKey ? orderingKey.toString("latin1") : Symbol("unordered");
}

module.exports = { idle, keyBusy, Turns };
