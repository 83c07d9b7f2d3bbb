"""Clusters of graphmill tasks and of TensorFlow's servers, for the benchmarks that compare the two.

TensorFlow's server listens on every interface, so `run` starts such a benchmark in a network namespace of its own.
"""

import argparse
import contextlib
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TENSORFLOW_TASK = "import tensorflow as tf; t = tf.distribute.cluster_resolver.TFConfigClusterResolver(); "
TENSORFLOW_TASK += "tf.distribute.Server(t.cluster_spec(), t.task_type, t.task_id).join()"


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", default=str(Path(__file__).resolve().parents[1] / "build/bin/graphmill"))
    parser.add_argument("--rounds", type=int, default=5)
    return parser


def check_isolated() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The servers would be open to the network. Start this through benchmarks/run.")


def free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
    return [f"127.0.0.1:{port}" for port in ports]


@contextlib.contextmanager
def task(command: list[str], spec: dict[str, list[str]], job: str, index: int) -> Iterator[None]:
    config = json.dumps({"cluster": spec, "task": {"type": job, "index": index}})
    with subprocess.Popen(command, env=os.environ | {"TF_CONFIG": config}, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def cluster(command: list[str], jobs: dict[str, int]) -> Iterator[str]:
    """Runs `command` once for each task, and gives the first worker's target."""
    addresses = iter(free_addresses(sum(jobs.values())))
    spec = {job: [next(addresses) for _ in range(count)] for job, count in jobs.items()}
    with contextlib.ExitStack() as stack:
        for job, count in jobs.items():
            for index in range(count):
                stack.enter_context(task(command, spec, job, index))
        yield f"grpc://{spec['worker'][0]}"


@contextlib.contextmanager
def both_clusters(program: str, jobs: dict[str, int] | None = None) -> Iterator[dict[str, str]]:
    """The targets of "graphmill" and of "TensorFlow". By default each is one worker."""
    check_isolated()
    jobs = jobs or {"worker": 1}
    with cluster([program, "serve"], jobs) as ours, cluster([sys.executable, "-c", TENSORFLOW_TASK], jobs) as theirs:
        yield {"graphmill": ours, "TensorFlow": theirs}
