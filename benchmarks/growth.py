"""Times jobs at one size and at ten times that, to find whatever grows faster than its job."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import servers
import tensorflow.compat.v1 as tf

# Takes a size and a target, builds its graph, and gives the work to be timed.
Job = Callable[[int, str], Callable[[], Any]]
JOBS: list[tuple[str, int, Job]] = []


def job(what: str, size: int) -> Callable[[Job], None]:
    return lambda build: JOBS.append((what, size, build))


def on_task(index: int) -> Any:
    return tf.device(f"/job:worker/task:{index}")


def fed_scalar() -> Any:
    return tf.placeholder(tf.float32, [], "x")


def first_run(target: str, fetches: Any) -> Callable[[], Any]:
    session = tf.Session(target, config=tf.ConfigProto(isolate_session_state=True))
    return lambda: (session.run(fetches, {"x:0": 1}), session.close())


def loop(count: int, body: Callable[[Any, Any], Any], start: Any) -> Any:
    return tf.while_loop(lambda i, _: i < count, lambda i, state: (i + 1, body(i, state)), (0, start))[1]


@job("Nodes in a chain over two tasks", 3_000)
def chain(size: int, target: str) -> Callable[[], Any]:
    x = fed_scalar()
    for i in range(size):
        with on_task(i // 10 % 2):
            x = tf.sin(x)
    return first_run(target, x)


@job("Fetches of one step", 1_000)
def fetches(size: int, target: str) -> Callable[[], Any]:
    x = fed_scalar()
    with on_task(1):
        return first_run(target, [x + i for i in range(size)])


@job("Variables to initialise", 300)
def variables(size: int, target: str) -> Callable[[], Any]:
    x = fed_scalar()
    with on_task(1):
        return first_run(target, [tf.Variable(x).initializer for _ in range(size)])


@job("Conditionals in a row", 50)
def conditionals(size: int, target: str) -> Callable[[], Any]:
    def either(y: Any) -> Any:
        return tf.cond(y > 0, lambda: tf.sin(y), lambda: y + 1)

    x = fed_scalar()
    for _ in range(size):
        x = either(x)
    return first_run(target, x)


@job("Extensions of a graph, each with a step", 50)
def extensions(size: int, target: str) -> Callable[[], Any]:
    x, session = fed_scalar(), tf.Session(target)
    return lambda: ([session.run(x + i, {x: 1}) for i in range(size)], session.close())


@job("Sessions that are open at once", 30)
def sessions(size: int, target: str) -> Callable[[], Any]:
    with on_task(1):
        y = fed_scalar() + 1

    def work() -> None:
        with contextlib.ExitStack() as stack:
            for _ in range(size):
                stack.enter_context(contextlib.closing(tf.Session(target))).run(y, {"x:0": 1})

    return work


@job("Iterations of a differentiated loop", 10_000)
def iterations(size: int, target: str) -> Callable[[], Any]:
    x = fed_scalar()
    return first_run(target, tf.gradients(loop(size, lambda _, y: tf.sin(y * x), x), x))


@job("Items of a differentiated list, sent to another task", 200)
def list_items(size: int, target: str) -> Callable[[], Any]:
    x = fed_scalar()
    items = tf.map_fn(tf.sin, tf.fill([size, 4], x))
    with on_task(1):
        return first_run(target, tf.gradients(tf.reduce_sum(items), x))


@job("Writes to an array that grows", 10_000)
def growing_array(size: int, target: str) -> Callable[[], Any]:
    x, array = fed_scalar(), tf.TensorArray(tf.float32, 0, dynamic_size=True)
    return first_run(target, loop(size, lambda i, each: each.write(i, x), array).stack())


@job("Elements through a queue", 10_000)
def queue_elements(size: int, target: str) -> Callable[[], Any]:
    queue = tf.FIFOQueue(100, tf.float32, [])
    return first_run(target, [queue.enqueue_many(tf.fill([size], fed_scalar())), queue.dequeue_many(size)])


@job("Strings fed to another task and fetched", 50_000)
def strings(size: int, target: str) -> Callable[[], Any]:
    words, session = tf.placeholder(tf.string), tf.Session(target)
    with on_task(1):
        joined = words + "s"
    feeds = {words: np.array([b"word%d" % i for i in range(size)], object)}
    return lambda: (session.run(joined, feeds), session.close())


@job("Bytes sent to another task", 40_000_000)
def tensor_bytes(size: int, target: str) -> Callable[[], Any]:
    large = tf.fill([size // 4], fed_scalar())
    with on_task(1):
        return first_run(target, tf.reduce_max(large))


def seconds(build: Job, size: int, target: str) -> float:
    with tf.Graph().as_default():
        work = build(size, target)
        start = time.perf_counter()
        work()
        return time.perf_counter() - start


def main() -> None:
    parser = servers.argument_parser(__doc__)
    parser.set_defaults(rounds=3)
    flags = parser.parse_args()
    tf.disable_eager_execution()
    tf.logging.set_verbosity(tf.logging.ERROR)
    print("| What | How many | graphmill, ms | Ten times as many | TensorFlow, ms | Ten times as many |")
    print("|---|---|---|---|---|---|")
    with servers.both_clusters(flags.program, {"worker": 2}) as targets:
        for target in targets.values():
            seconds(JOBS[0][2], 20, target)  # Waits for the tasks to start.
        for what, size, build in JOBS:
            times = (
                min(seconds(build, count, target) for _ in range(flags.rounds))
                for target in targets.values()
                for count in (size, 10 * size)
            )
            print(f"| {what} | {size:,} | {' | '.join(f'{each * 1e3:,.0f}' for each in times)} |", flush=True)


if __name__ == "__main__":
    main()
