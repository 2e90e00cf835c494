//! The index through its public API. All data is seeded, and the truth comes from a plain float64 scan.

mod attributes;
mod audit;
mod basics;
mod callbacks;
mod changes;
mod common;
mod files;
mod filters;
mod hard_data;
mod model;
mod open;
mod recall;
mod released;
mod storage;
mod threads;
mod transactions;
