//! A fast HNSW nearest-neighbour index.
