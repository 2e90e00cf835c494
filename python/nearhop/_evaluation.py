"""The result of `Index.evaluate`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evaluation:
    """Recall at `k` against exact search, and what one query costs."""

    recall: float
    recall_low: float
    """With `recall_high`, the 95% confidence interval."""
    recall_high: float
    queries: int
    k: int
    ef: int | None
    """The beam that was used, or None if the index scanned."""
    mean_seconds: float
    p50_seconds: float
    p95_seconds: float
    p99_seconds: float
    code_scores: float
    """Distances estimated from codes, per query."""
    exact_distances: float
    """Distances computed from stored vectors, per query."""
