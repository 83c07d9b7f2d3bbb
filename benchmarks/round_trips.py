"""Counts the round trips that steps take between two tasks whose network namespaces are 1 ms apart each way.

The client is beside the first task. This program delays the packets itself, since not every kernel has netem.
"""

import collections
import contextlib
import fcntl
import multiprocessing
import os
import select
import statistics
import struct
import subprocess
import time
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import servers
import tensorflow.compat.v1 as tf

DELAY_SECONDS = 0.001
NEAR, FAR = "/job:worker/task:0", "/job:worker/task:1"
TUNSETIFF, IFF_TUN_NO_PI = 0x400454CA, 0x1001


def open_tunnel(name: str) -> int:
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN_NO_PI))
    return tunnel


def carry_late(ends: tuple[int, int]) -> None:
    on_the_way: collections.deque[tuple[float, int, bytes]] = collections.deque()
    while True:
        patience = max(0, on_the_way[0][0] - time.monotonic()) if on_the_way else None
        for end in select.select(ends, [], [], patience)[0]:
            on_the_way.append((time.monotonic() + DELAY_SECONDS, sum(ends) - end, os.read(end, 65536)))
        while on_the_way and on_the_way[0][0] <= time.monotonic():
            os.write(*on_the_way.popleft()[1:])


@contextlib.contextmanager
def far_host() -> Iterator[list[str]]:
    """Makes this namespace 10.0.0.1 and a new one 10.0.0.2, and gives the words that start a command there."""
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        assert host.stdout is not None
        host.stdout.readline()
        there = ["nsenter", "--net", "--target", str(host.pid)]
        ends = open_tunnel("near"), open_tunnel("far")
        subprocess.run(["ip", "link", "set", "far", "netns", str(host.pid)], check=True)
        for place, name, address in [([], "near", "10.0.0.1/24"), (there, "far", "10.0.0.2/24")]:
            subprocess.run([*place, "ip", "address", "add", address, "dev", name], check=True)
            subprocess.run([*place, "ip", "link", "set", name, "mtu", "65000", "up"], check=True)
        carrier = multiprocessing.Process(target=carry_late, args=[ends], daemon=True)
        carrier.start()
        try:
            yield there
        finally:
            carrier.kill()


def on(device: str, op: Callable[..., Any], *inputs: Any) -> Any:
    with tf.device(device):
        return op(*inputs)


def there_and_back(x: Any) -> Any:
    return on(NEAR, tf.sin, on(FAR, tf.cos, x))


def many_tensors(x: Any) -> Any:
    return tf.add_n([there_and_back(x + i) for i in range(100)])


def large_tensor(x: Any, mebibytes: int) -> Any:
    return tf.reduce_max(there_and_back(tf.fill([mebibytes << 18], x)))


def training(x: Any) -> Any:
    weights = [on(FAR, tf.Variable, tf.ones([8, 8])) for _ in range(10)]
    return tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.add_n(weights) * x), colocate_gradients_with_ops=True)


def dependent_loop(x: Any) -> Any:
    return tf.while_loop(lambda i, _: i < 100, lambda i, y: (i + 1, there_and_back(y)), (0, x))[1]


def independent_loop(x: Any, at_once: int) -> Any:
    return tf.map_fn(there_and_back, x + tf.range(100.0), parallel_iterations=at_once)


# Each with the round trips that its data flow needs.
STEPS: list[tuple[str, int, Callable[[Any], Any]]] = [
    ("One op on the far task", 1, there_and_back),
    ("There and back three times", 3, lambda x: there_and_back(there_and_back(there_and_back(x)))),
    ("100 tensors each way", 1, many_tensors),
    ("1 MiB each way", 1, lambda x: large_tensor(x, 1)),
    ("32 MiB each way", 1, lambda x: large_tensor(x, 32)),
    ("Reading and updating ten far variables", 2, training),
    ("100 iterations that each need the last", 100, dependent_loop),
    ("100 independent iterations, 10 at a time", 10, lambda x: independent_loop(x, 10)),
    ("100 independent iterations, all at once", 1, lambda x: independent_loop(x, 100)),
]


def round_trips(target: str, build: Callable[[Any], Any], rounds: int) -> float:
    with tf.Graph().as_default(), tf.Session(target, config=tf.ConfigProto(isolate_session_state=True)) as session:
        x = tf.placeholder(tf.float32, [])
        result = on(NEAR, build, x)
        session.run(tf.global_variables_initializer())
        seconds = timeit.repeat(lambda: session.run(result, {x: 1}), number=1, repeat=4 * rounds)
    return statistics.median(seconds) / (2 * DELAY_SECONDS)


def main() -> None:
    flags = servers.argument_parser(__doc__).parse_args()
    tf.disable_eager_execution()
    command = [flags.program, "serve", "--insecure", "--transport", "grpc"]  # Shared memory would skip the delay.
    spec = {"worker": ["10.0.0.1:2222", "10.0.0.2:2222"]}
    servers.check_isolated()
    with (
        far_host() as there,
        servers.task(command, spec, "worker", 0),
        servers.task([*there, *command], spec, "worker", 1),
    ):
        print("| Step | Round trips that it needs | Its time, in round trips |\n|---|---|---|")
        for title, needed, build in STEPS:
            print(
                f"| {title} | {needed} | {round_trips('grpc://10.0.0.1:2222', build, flags.rounds):.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
