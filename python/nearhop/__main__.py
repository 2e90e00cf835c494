"""The `nearhop` command."""

import signal
import sys

from nearhop._native import run_command


def main() -> int:
    # Python's handler only sets a flag, which nothing would read until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["nearhop", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
