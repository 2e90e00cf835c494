"""Plain NumPy answers to compare with."""

import numpy as np


def distances(metric, queries, vectors):
    queries, vectors = np.asarray(queries, np.float64), np.asarray(vectors, np.float64)
    if metric == "l2":
        return np.linalg.norm(queries[:, None] - vectors, axis=2)
    if metric == "ip":
        return -queries @ vectors.T
    return 1 - queries @ vectors.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(vectors, axis=1))


def nearest(metric, queries, vectors, k):
    return np.argsort(distances(metric, queries, vectors), axis=1)[:, :k]


def recall(found, truth):
    return np.mean([len(set(a.tolist()) & set(b.tolist())) / len(b) for a, b in zip(found, truth, strict=True)])
