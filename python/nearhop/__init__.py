"""A fast HNSW nearest-neighbour index that meets the recall you ask for.

>>> index = Index(2, "l2")
>>> _ = index.add([[0, 0], [3, 4]], keys=["origin", "far"])
>>> keys, distances = index.search([3, 3], k=1)
>>> keys.tolist(), distances.tolist()
(['far'], [1.0])
"""

from nearhop._evaluation import Evaluation
from nearhop._native import CorruptIndexError, Filter, Index, ShardedIndex, __version__

__all__ = ["CorruptIndexError", "Evaluation", "Filter", "Index", "ShardedIndex", "__version__"]
