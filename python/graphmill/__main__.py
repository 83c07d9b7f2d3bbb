"""The `graphmill` script and `python -m graphmill`: both become the real command."""

import os
import signal
import sys
from typing import NoReturn

from graphmill import COMMAND


def main() -> NoReturn:
    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(COMMAND, ["graphmill", *sys.argv[1:]])


if __name__ == "__main__":
    main()
