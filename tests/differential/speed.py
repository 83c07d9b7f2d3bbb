"""Times kernels on graphmill and on TensorFlow, and prints how many times faster graphmill is.

A case is named OP/LABEL, and comes from speed_*.py. Its inputs wait in variables, and one step runs the op many times
in a row; the time of a step without it is taken off. Each figure is the best of several steps, or of ten times as many
where graphmill seems the slower. Under `taskset -c 0`, both sides use one core. TF_ENABLE_ONEDNN_OPTS=0 turns
TensorFlow's oneDNN kernels off.
"""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import ctypes
import re
import sys
import time

import cases
import sessions
import tensorflow as tf

STEP_SECONDS = 0.01
MOST_REPEATS = 2000
SLOW_RATIO = 0.9


def build(case, repeats):
    """A graph with the nodes `fill`, `idle` and `work`, and the feeds of `fill`."""
    feeds, fills, reads = {}, [], []

    def hold(array):
        dtype = tf.as_dtype(array.dtype)
        variable = tf.raw_ops.VarHandleOp(dtype=dtype, shape=None, shared_name=f"input{len(reads)}")
        value = tf.compat.v1.placeholder(dtype)
        feeds[value] = array
        fills.append(tf.raw_ops.AssignVariableOp(resource=variable, value=value))
        reads.append(tf.raw_ops.ReadVariableOp(resource=variable, dtype=dtype))
        return reads[-1]

    with tf.Graph().as_default() as graph:
        add_op = case.bind(hold)
        last = []
        for _ in range(repeats):
            with tf.control_dependencies(last):
                last = tf.nest.flatten(add_op())
        tf.group(fills, name="fill")
        tf.group(reads, name="idle")
        tf.group(last, name="work")
    return graph, feeds


def cpu_clock(pid):
    """A function that gives the CPU time that a process has used."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return lambda: time.clock_gettime(clock.value)


def seconds_each(case, clocks, repeats, steps):
    """By each target's clock, the time of one run of the op. They take turns, so that noise hits them alike."""
    graph, feeds = build(case, repeats)
    opened = [sessions.open_session(target, graph) for target in clocks]
    best = [{"idle": float("inf"), "work": float("inf")} for _ in clocks]
    try:
        for session in opened:
            session.run("fill", feeds)
        for _ in range(steps):
            for session, clock, times in zip(opened, clocks.values(), best, strict=True):
                for node in times:
                    start = clock()
                    session.run(node)
                    times[node] = min(times[node], clock() - start)
    finally:
        for session in opened:
            session.close()
    return [max((times["work"] - times["idle"]) / repeats, 1e-8) for times in best]


def main():
    parser = sessions.argument_parser(__doc__)
    parser.add_argument("--steps", type=int, default=10, help="steps to take the best of")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; best under taskset -c 0")
    flags = parser.parse_args()
    cases.import_files("speed_*.py")

    slow = 0
    with sessions.graphmill_task(flags) as (target, pid):
        clocks = dict.fromkeys([target, sessions.TENSORFLOW], time.perf_counter)
        if flags.cpu_time:
            clocks = {target: cpu_clock(pid), sessions.TENSORFLOW: time.process_time}
        print(f"{'Case':<64}{'graphmill µs':>14}{'TensorFlow µs':>15}{'Ratio':>8}")
        for benchmark in cases.BENCHMARKS:
            for label, case in benchmark(cases.Draw(benchmark.__name__)):
                name = f"{case.name}/{label}"
                if not re.search(flags.regex, name):
                    continue
                try:
                    repeats = 1
                    for most in (MOST_REPEATS // 20, MOST_REPEATS):  # One run of a quick op drowns in the step's time.
                        rough = max(seconds_each(case, clocks, repeats, steps=3))
                        repeats = max(1, min(most, round(STEP_SECONDS / rough)))
                    ours, theirs = seconds_each(case, clocks, repeats, flags.steps)
                    if theirs < ours:
                        ours, theirs = seconds_each(case, clocks, repeats, 10 * flags.steps)
                except tf.errors.OpError as error:
                    sys.exit(f"{name} failed: {error.message}")
                is_slow = theirs / ours < SLOW_RATIO
                slow += is_slow
                row = f"{name:<64}{ours * 1e6:>14.1f}{theirs * 1e6:>15.1f}{theirs / ours:>8.2f}"
                print(row + ("  slow" if is_slow else ""), flush=True)
    print(f"{slow} cases are below {SLOW_RATIO} of TensorFlow's speed")
    return 1 if slow else 0


if __name__ == "__main__":
    sys.exit(main())
