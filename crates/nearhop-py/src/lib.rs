//! `nearhop._native`: the index, the command line and hnswlib's files, for the Python package.
//!
//! The types of this module are in `python/nearhop/_native.pyi`.

mod add;
mod arguments;
mod attributes;
mod cluster;
mod context;
mod eligible;
mod error;
mod file_object;
mod filter;
mod hnswlib;
mod index;
mod interrupt;
mod keys;
mod results;
mod searchable;
mod settings;
mod shape;
mod shards;
mod transaction;
mod values;
mod vectors;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        cluster::{
            Manifest, ShardDraft, ShardPlan, answer_visit, default_key_column, plain_keys, shard_attributes, shard_keys,
        },
        eligible::is_one_per_query,
        error::CorruptIndexError,
        filter::Filter,
        hnswlib::{read_hnswlib, replace_file, write_hnswlib},
        index::{Index, index_from_bytes},
        searchable::Searchable,
        shards::ShardedIndex,
        transaction::Transaction,
    };

    #[pymodule_export]
    const MAX_M: usize = nearhop::limits::MAX_M;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    /// The threads that a call uses by default, within any quota or affinity of the process.
    #[pyfunction]
    fn available_cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    /// Runs the `nearhop` command, whose own name is `args[0]`, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| nearhop_cli::run(args))
    }
}
