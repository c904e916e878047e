// The work that all Node.js contenders are given, and the stopwatch and the
// check around it. It is the twin of ../handler.go.
import { setTimeout as sleep } from "node:timers/promises";

/** @type {{Contender: string, Work: string, Records: number, Brokers: string[], Topic: string, Group: string}} */
export const job = JSON.parse(process.env.HEADWAY_BENCH_JOB ?? "");

/** @type {Map<number, number>} By key, the sequence number that is due. */
const next = new Map();
let began = 0;
let handled = 0;
let disordered = 0;
/** Leaves out the records that waited for the consumer to join its group. */
const settlingMs = 500;
/** @type {number[]} In nanoseconds. */
const latencies = [];

/** @param {Buffer} value */
function noteLatency(value) {
  const published = Number(value.readBigUInt64BE(8) / 1000n) / 1000 - performance.timeOrigin;
  if (published - began < settlingMs) return false;
  latencies.push(Math.round((performance.now() - published) * 1e6));
  return true;
}

/**
 * Prints the job's result once its last record has been handled.
 * @param {Buffer} value
 */
export async function handle(value) {
  began ||= performance.now();
  const key = value.readUInt32BE(0);
  const sequence = value.readUInt32BE(4);
  if ((next.get(key) ?? 0) !== sequence) disordered++;
  if (job.Work === "sleep") await sleep(10);
  next.set(key, sequence + 1);
  if (job.Work === "time" && !noteLatency(value)) return;

  if (++handled === job.Records) {
    const { user, system } = process.cpuUsage();
    const Elapsed = Math.round((performance.now() - began) * 1e6);
    latencies.sort((a, b) => a - b);
    const [P50, P99] = [0.5, 0.99].map((share) => latencies[Math.floor(share * latencies.length)]);
    console.log(JSON.stringify({ Records: handled, Disordered: disordered, Elapsed, P50, P99, CPU: (user + system) * 1e3 }));
  }
}
