"""hnswlib's Python API on a nearhop index: `import nearhop.hnswlib as hnswlib`."""

from nearhop.hnswlib._brute_force import BFIndex
from nearhop.hnswlib._graph import Index

__all__ = ["BFIndex", "Index"]
