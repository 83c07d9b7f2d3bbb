"""Times steps through one stock client, on five graphmill tasks and on five of TensorFlow's servers in turns.

It checks that the results agree, and prints a table. With --publish it also puts that, and a chart, in the manual.
"""

import contextlib
import itertools
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import servers
import tensorflow.compat.v1 as tf
from step_kinds import JOBS, KINDS, Builder

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROUND_SECONDS = 0.4


@dataclass
class Row:
    title: str
    ours: float
    theirs: float
    ratio: float


def measure(title: str, build: Builder, targets: dict[str, str], scale: float, rounds: int) -> Row:
    config = tf.ConfigProto(isolate_session_state=True, operation_timeout_in_ms=300_000)
    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        x = tf.placeholder(tf.float32, [])
        step = build(x, scale)
        initialize = tf.global_variables_initializer()
        sessions = {target: stack.enter_context(tf.Session(target, config=config)) for target in targets.values()}

        def run(target: str, turn: int) -> Any:
            feeds = step.feeds | {x: 1 + turn % 10 / 100}
            if not step.in_a_new_session:
                return sessions[target].run([step.value, step.also_run], feeds)[0]
            with tf.Session(target, config=config) as session:
                return session.run(step.value, feeds)

        def seconds_each(target: str) -> float:
            start = time.perf_counter()
            for turn in itertools.count(1):
                run(target, turn)
                if (elapsed := time.perf_counter() - start) >= ROUND_SECONDS:
                    break
            return elapsed / turn

        for session in sessions.values():
            session.run(initialize)
        for turn in range(2):  # The second shows that a training step has changed the weights alike.
            ours, theirs = (run(target, turn) for target in targets.values())
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * np.abs(theirs).max(), err_msg=title)
        pairs = [[seconds_each(target) for target in targets.values()] for _ in range(rounds)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return Row(title, ours, theirs, statistics.median(slow / fast for fast, slow in pairs))


def line(row: Row) -> str:
    return f"| {row.title} | {row.theirs * 1e3:,.2f} | {row.ours * 1e3:,.2f} | {row.ratio:.1f} |"


def draw(rows: list[Row], path: Path) -> None:
    rows = sorted(rows, key=lambda row: row.ratio)
    figure, axes = plt.subplots(figsize=(8, 0.3 * len(rows) + 0.8), layout="constrained")
    bars = axes.barh([row.title for row in rows], [row.ratio - 1 for row in rows], left=1, color="#2a6f97")
    axes.bar_label(bars, [f"{row.ratio:.1f}" for row in rows], padding=3)
    limits = 0.7 * min(1, rows[0].ratio), 1.5 * rows[-1].ratio  # With room for the labels.
    axes.set(xscale="log", xlabel="Times as fast as TensorFlow's server", xlim=limits)
    ticks = [tick for tick in (1, 2, 5, 10, 20, 50, 100) if tick < axes.get_xlim()[1]]
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def publish(table: list[str], rows: list[Row]) -> None:
    page = DOCS / "performance.md"
    before, start, _, end, after = re.split(r"(<!-- /?steps -->\n)", page.read_text())
    page.write_text(before + start + "\n".join(table) + "\n" + end + after)
    draw(rows, DOCS / "images/speed.png")


def main() -> None:
    parser = servers.argument_parser(__doc__)
    parser.add_argument("regex", nargs="?", default="", help="only the steps whose titles match")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the work of each step")
    parser.add_argument("--publish", action="store_true")
    flags = parser.parse_args()
    if flags.publish and (flags.regex or flags.scale != 1):
        parser.error("the manual has all the steps, at the sizes that their titles give")
    tf.disable_eager_execution()
    tf.logging.set_verbosity(tf.logging.ERROR)

    table = ["| Step | TensorFlow, ms | graphmill, ms | Speed-up |", "|---|---|---|---|"]
    print(*table, sep="\n")
    rows = []
    with servers.both_clusters(flags.program, JOBS) as targets:
        for title, build in KINDS.items():
            if re.search(flags.regex, title):
                rows.append(measure(title, build, targets, flags.scale, flags.rounds))
                table.append(line(rows[-1]))
                print(table[-1], flush=True)
    table.append(f"| **Geometric mean** | | | **{statistics.geometric_mean(row.ratio for row in rows):.1f}** |")
    print(table[-1])
    if flags.publish:
        publish(table, rows)


if __name__ == "__main__":
    main()
