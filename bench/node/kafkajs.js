// The handler in a KafkaJS consumer, which keeps each key in order: by keeping its partition in order, or by hand.
import kafkajs from "kafkajs";
import { handle, job } from "./handler.js";

const kafka = new kafkajs.Kafka({ brokers: job.Brokers, logLevel: kafkajs.logLevel.NOTHING });
const consumer = kafka.consumer({ groupId: job.Group });
consumer.on(consumer.events.CRASH, ({ payload }) => console.error(payload.error));

await consumer.connect();
await consumer.subscribe({ topic: job.Topic, fromBeginning: true });
await consumer.run({ partitionsConsumedConcurrently: 8, eachBatch: job.Contender === "by-hand" ? byKey : inTurn });

/** @param {import("kafkajs").EachBatchPayload} payload */
async function inTurn({ batch, resolveOffset, heartbeat }) {
  for (const { value, offset } of batch.messages) {
    await handle(/** @type {Buffer} */ (value));
    resolveOffset(offset);
    await heartbeat();
  }
}

/** Runs all the keys of a batch at once, with no limit. @param {import("kafkajs").EachBatchPayload} payload */
async function byKey({ batch }) {
  /** @type {Map<string, Promise<void>>} */
  const lastOf = new Map();
  for (const message of batch.messages) {
    const [key, value] = [String(message.key), /** @type {Buffer} */ (message.value)];
    lastOf.set(key, lastOf.get(key)?.then(() => handle(value)) ?? handle(value));
  }
  await Promise.all(lastOf.values());
}
