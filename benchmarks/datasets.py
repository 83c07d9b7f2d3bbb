"""Times pipelines that read, parse and batch TFRecords, on a graphmill task and on TensorFlow's server in turns."""

import contextlib
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import servers
import tensorflow as tf

BATCH = 256
SHARDS = 4
AUTOTUNE = tf.data.AUTOTUNE
SCHEMA = {
    "label": tf.io.FixedLenFeature([], tf.int64),
    "dense": tf.io.FixedLenFeature([32], tf.float32),
    "ids": tf.io.FixedLenFeature([8], tf.int64),
    "name": tf.io.FixedLenFeature([], tf.string),
}


def write_files(folder: Path, records: int) -> None:
    """Each shard twice: plain, and with GZIP."""
    rng = random.Random(0)
    for shard in range(SHARDS):
        with (
            tf.io.TFRecordWriter(str(folder / f"{shard}")) as plain,
            tf.io.TFRecordWriter(str(folder / f"{shard}GZIP"), "GZIP") as packed,
        ):
            for _ in range(records // SHARDS):
                example = tf.train.Example()
                feature = example.features.feature
                feature["label"].int64_list.value.append(rng.randrange(10))
                feature["dense"].float_list.value.extend(rng.random() for _ in range(32))
                feature["ids"].int64_list.value.extend(rng.randrange(10**6) for _ in range(8))
                feature["name"].bytes_list.value.append(f"user-{rng.randrange(10**9)}".encode())
                plain.write(example.SerializeToString())
                packed.write(example.SerializeToString())


def pipelines(folder: Path, count: int) -> dict[str, Callable[[], Any]]:
    def records(compression: str = "", readers: int | None = None) -> Any:
        names = [str(folder / f"{shard}{compression}") for shard in range(SHARDS)]
        return tf.data.TFRecordDataset(names, compression, num_parallel_reads=readers)

    def parse_one(record: Any) -> Any:
        return tf.io.parse_single_example(record, SCHEMA)

    def parse_batch(batch: Any) -> Any:
        return tf.io.parse_example(batch, SCHEMA)

    def tuned(dataset: Any) -> Any:
        return dataset.batch(BATCH).map(parse_batch, AUTOTUNE).prefetch(AUTOTUNE)

    return {
        "Parse, then batch": lambda: records().map(parse_one).batch(BATCH),
        "Parse in parallel, batch, prefetch": lambda: (
            records().map(parse_one, AUTOTUNE).batch(BATCH).prefetch(AUTOTUNE)
        ),
        "Batch, then parse": lambda: records().batch(BATCH).map(parse_batch),
        "Batch, parse in parallel, prefetch": lambda: tuned(records()),
        "The same from four readers, shuffled": lambda: tuned(records(readers=SHARDS).shuffle(10_000)),
        "The same from GZIP": lambda: tuned(records("GZIP")),
        "A small map over a range, then batch": lambda: (
            tf.data.Dataset.range(count).map(lambda x: 2 * x + 1).batch(4096)
        ),
    }


def seconds_per_epoch(targets: list[str], make: Callable[[], Any], rounds: int) -> list[float]:
    """Each step takes one batch, and fetches only the first value of each of its components."""
    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        iterator = tf.compat.v1.data.make_initializable_iterator(make())
        firsts = [tf.reshape(part, [-1])[0] for part in tf.nest.flatten(iterator.get_next())]
        sessions = [stack.enter_context(tf.compat.v1.Session(target)) for target in targets]
        seconds: list[list[float]] = [[] for _ in targets]
        for _ in range(rounds + 1):  # The first also compiles the steps.
            for session, times in zip(sessions, seconds, strict=True):
                step = session.make_callable(firsts)
                start = time.perf_counter()
                session.run(iterator.initializer)
                with contextlib.suppress(tf.errors.OutOfRangeError):
                    while True:
                        step()
                times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in seconds]


def main() -> None:
    parser = servers.argument_parser(__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, servers.both_clusters(flags.program) as targets:
        write_files(Path(folder), flags.records)
        print("| Pipeline | graphmill | TensorFlow | Ratio |\n|---|---|---|---|")
        for name, make in pipelines(Path(folder), flags.records).items():
            seconds = seconds_per_epoch([*targets.values()], make, flags.rounds)
            ours, theirs = (flags.records / 1000 / each for each in seconds)
            print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
