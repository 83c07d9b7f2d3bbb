"""Times saving and restoring through TensorFlow's Saver, on a graphmill task and on TensorFlow's server in turns.

Prints the best round, since a virtual machine can take seconds to find fresh pages for either side.

Needs a Python with TensorFlow. Its server listens on every interface, so run this in a network namespace of its own:

    unshare --net --map-root-user sh -c 'ip link set lo up && python benchmarks/checkpoints.py'
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--variables", nargs="+", type=int, default=[1, 16, 1024], help="how many share the 1 GiB")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--folder", help="on the disk to measure")
    parser.add_argument("--program", default=str(Path(__file__).resolve().parents[1] / "build/bin/graphmill"))
    flags = parser.parse_args()
    server = tf.distribute.Server.create_local_server()
    with (
        tempfile.TemporaryDirectory(dir=flags.folder) as root,
        subprocess.Popen([flags.program, "up", "--workers", "1"], stdout=subprocess.PIPE, text=True) as cluster,
    ):
        try:
            assert cluster.stdout is not None
            targets = {"graphmill": cluster.stdout.readline().strip(), "tensorflow": server.target}
            print("| Variables | Save: graphmill | TensorFlow | Restore: graphmill | TensorFlow ", end="")
            print("| From the disk: graphmill | TensorFlow |\n|---|---|---|---|---|---|---|")
            for count in flags.variables:
                compare(targets, count, flags.rounds, Path(root))
        finally:
            cluster.terminate()


if __name__ == "__main__":
    main()
