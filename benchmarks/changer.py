"""Changes a large index for durable.py, in a process that has none of the peers' libraries: INDEX ROWS QUERIES."""

import sys

import numpy as np

import nearhop
from timing import seconds

K = 10


def main() -> None:
    rows, queries = (np.load(file, mmap_mode="r") for file in sys.argv[2:])
    first, second = np.array_split(rows, 2)
    with nearhop.Index.open(sys.argv[1], mmap=True) as index:
        steps = {
            f"100 adds of {len(first) // 100:,}": lambda: [index.add(part) for part in np.array_split(first, 100)],
            f"one add of {len(second):,}": lambda: index.add(second),
            "removing a tenth": lambda: index.remove(index.keys()[::10]),
            "a checkpoint": index.checkpoint,
            "check": index.check,
        }
        for name, step in steps.items():
            print(f"{name}: {seconds(step):.1f} s", flush=True)
        found, truth = (index.search(queries, K, exact=exact)[0] for exact in (False, True))
        print(f"recall {np.mean([np.isin(right, row) for row, right in zip(found, truth, strict=True)]):.3f}")


if __name__ == "__main__":
    main()
