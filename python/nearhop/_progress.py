"""What `progress=True` shows."""

import sys


def show(done: int, total: int) -> None:
    """Rewrite one line of standard error, which works in terminals and notebooks alike."""
    print(f"\radded {done:,} of {total:,} vectors", end="\n" if done == total else "", file=sys.stderr, flush=True)
