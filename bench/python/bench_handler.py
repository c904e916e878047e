"""The stopwatch and the check around the work of both Python contenders. It is the twin of ../handler.go."""

import json
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager

WORK_SECONDS = 0.01

job = json.loads(os.environ["HEADWAY_BENCH_JOB"])


class Watch:
    def __init__(self) -> None:
        self._due: dict[int, int] = {}
        self._began = self._handled = self._disordered = 0

    @contextmanager
    def handling(self, value: bytes) -> Iterator[None]:
        """Print the job's result once its last record has been handled."""
        self._began = self._began or time.perf_counter_ns()
        key, sequence = struct.unpack_from(">II", value)
        self._disordered += self._due.get(key, 0) != sequence
        yield
        self._due[key] = sequence + 1
        self._handled += 1
        if self._handled == job["Records"]:
            elapsed = time.perf_counter_ns() - self._began
            result = {"Records": self._handled, "Disordered": self._disordered, "Elapsed": elapsed, "CPU": time.process_time_ns()}
            print(json.dumps(result), flush=True)
