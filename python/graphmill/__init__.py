"""Starts and stops graphmill clusters on this machine, for TensorFlow's client to run graphs on.

with graphmill.LocalCluster(workers=3, ps=1) as cluster:
    session = tf.compat.v1.Session(cluster.target)
"""

import contextlib
import shlex
import subprocess
from pathlib import Path
from typing import Final, Self

__all__ = ["COMMAND", "LocalCluster"]

COMMAND: Final = Path(__file__).absolute().parent / "bin" / "graphmill"
"""The `graphmill` command that came with this module."""

# `graphmill up` keeps a cluster for as long as its command runs, and this one runs until our end of a pipe closes.
_KEEPER = ("/bin/sh", "-c", 'echo "$GRAPHMILL_TARGET"; read -r _')


class LocalCluster:
    """A process on loopback for each task of the jobs `worker` and `ps`.

    The tasks listen once the constructor returns; it raises RuntimeError if they cannot. They log to standard error.
    They end with close(), with the `with` block, or with this process, even if that is killed. Ctrl-C does not reach
    them, so interrupting a notebook's cell keeps their variables.
    """

    target: str
    """The address of /job:worker/task:0, such as "grpc://127.0.0.1:40123", for tf.compat.v1.Session."""

    def __init__(self, workers: int, ps: int = 0) -> None:
        up = [str(COMMAND), "up", f"--workers={workers}", f"--ps={ps}"]
        self._process = subprocess.Popen(
            [*up, "--", *_KEEPER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        assert self._process.stdout is not None
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.target = self._process.stdout.readline().strip()
            if not self.target:
                code = self._process.wait()
                raise RuntimeError(f"`{shlex.join(up)}` exited with {code}, and says why on standard error")
            on_failure.pop_all()

    def close(self) -> None:
        """Stops the tasks, and returns once they are gone. A second call does nothing."""
        with self._process as process:
            process.terminate()  # Closing the pipe is not enough while a forked child holds a copy of it.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
