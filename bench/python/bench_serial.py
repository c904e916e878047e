"""The work in the usual loop of confluent-kafka."""

import time

from bench_handler import WORK_SECONDS, Watch, job
from confluent_kafka import Consumer, KafkaException

watch = Watch()
consumer = Consumer({"bootstrap.servers": ",".join(job["Brokers"]), "group.id": job["Group"], "auto.offset.reset": "earliest"})
consumer.subscribe([job["Topic"]])
while True:
    if (message := consumer.poll(1)) is None:
        continue
    if message.error():
        raise KafkaException(message.error())
    with watch.handling(message.value() or b""):
        time.sleep(WORK_SECONDS)
