"""Times saving and restoring through TensorFlow's Saver, on a graphmill task and on TensorFlow's server in turns.

Prints the best round, since a virtual machine can take seconds to find fresh pages for either side.
"""

import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import servers
import tensorflow.compat.v1 as tf

GIB = 2**30


def settle(folder: Path, *, forget: bool) -> None:
    """Waits until the files are on the disk and, if asked, drops them from the page cache."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file)
            if forget:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def compare(targets: dict[str, str], count: int, rounds: int, root: Path) -> None:
    with tf.Graph().as_default():
        size = GIB // 4 // count
        variables = [tf.Variable(tf.random.uniform([size]), use_resource=True) for _ in range(count)]
        saver = tf.train.Saver(variables).saver_def
        sessions = {
            name: tf.Session(to, config=tf.ConfigProto(isolate_session_state=True)) for name, to in targets.items()
        }
        initialize = tf.global_variables_initializer()
    seconds: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for session in sessions.values():
        session.run(initialize)
    steps = {"save": saver.save_tensor_name, "restore": saver.restore_op_name, "cold restore": saver.restore_op_name}
    for _ in range(rounds):
        for name, session in sessions.items():
            folder = root / name
            for what, step in steps.items():
                start = time.perf_counter()
                session.run(step, {saver.filename_tensor_name: str(folder / "model")})
                seconds[what, name].append(time.perf_counter() - start)
                settle(folder, forget=what == "restore")
    for session in sessions.values():
        session.close()
    # The first round has no checkpoint to replace.
    figures = (f"{min(seconds[what, name][1:]):.2f} s" for what in steps for name in targets)
    print(f"| {count} | {' | '.join(figures)} |", flush=True)


def main() -> None:
    parser = servers.argument_parser(__doc__)
    parser.add_argument("--variables", nargs="+", type=int, default=[1, 16, 1024], help="how many share the 1 GiB")
    parser.set_defaults(rounds=8)
    parser.add_argument("--folder", help="on the disk to measure")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=flags.folder) as root, servers.both_clusters(flags.program) as targets:
        print("| Variables | Save | TensorFlow | Restore | TensorFlow | Restore, not cached | TensorFlow |")
        print("|---|---|---|---|---|---|---|")
        for count in flags.variables:
            compare(targets, count, flags.rounds, Path(root))


if __name__ == "__main__":
    main()
