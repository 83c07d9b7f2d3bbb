"""Sessions on a graphmill task and on TensorFlow in this process, which both run a graph as it is written."""

import argparse
import contextlib
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import tensorflow as tf

TENSORFLOW = ""  # The target of a session in this process.


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("regex", nargs="?", default="", help="only the cases whose names match")
    parser.add_argument("--program", default=Path(__file__).resolve().parents[2] / "build/bin/graphmill")
    parser.add_argument("--timeout", type=int, default=1800, help="seconds after which the task is stopped")
    return parser


@contextlib.contextmanager
def graphmill_task(flags):
    """Starts one task on loopback, and yields its target and its process id."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that the task is stopped too.
    command = ["timeout", str(flags.timeout), flags.program, "up", "--workers", "1"]
    with (
        tempfile.NamedTemporaryFile("a") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as cluster,
    ):
        try:
            target = cluster.stdout.readline().strip()
            if not target:
                raise SystemExit(f"{flags.program} did not start. Run `make`, or give --program.")
            yield target, int(re.search(r"\(pid (\d+)\)", Path(log.name).read_text())[1])
        finally:
            cluster.terminate()
            print(Path(log.name).read_text(), end="", file=sys.stderr)


def open_session(target, graph):
    config = tf.compat.v1.ConfigProto(
        isolate_session_state=True, operation_timeout_in_ms=60_000, allow_soft_placement=True
    )
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(target, graph, config)
