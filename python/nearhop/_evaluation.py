"""The result of `Index.evaluate`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evaluation:
    """Recall at `k` against exact search, and what one query costs."""

    recall: float
    recall_low: float
    """With `recall_high`, the 95% confidence interval."""
    recall_high: float
    failed: float
    """The share of queries whose recall is under 0.5."""
    queries: int
    k: int
    ef: int | None
    """The beam, which under a recall target is that of a typical query. None if there is no one beam, as in a scan."""
    mean_seconds: float
    p50_seconds: float
    p95_seconds: float
    p99_seconds: float
    code_scores: float
    """Distances estimated from codes, per query."""
    exact_distances: float
    """Distances computed from stored vectors, per query."""
