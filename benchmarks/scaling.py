"""Time a build on one and two threads, and simulate it on 8, 32 and 64 cores from the times of its tasks."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import sets

EXAMPLE = Path(__file__).parents[1] / "target" / "release" / "examples" / "scaling"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", type=sets.load, help=f"{sets.HELP}; by default, a million generated vectors")
    data = parser.parse_args().set or sets.generate("curved", 1_000_000, 384, 1)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "base.npy", data.base)
        subprocess.run([EXAMPLE, Path(folder) / "base.npy", data.metric], check=True)


if __name__ == "__main__":
    main()
