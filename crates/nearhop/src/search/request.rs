//! What a search asks for.

use std::ops::ControlFlow::{Break, Continue};

use serde::{Deserialize, Serialize};

use crate::attributes::{Kind, Schema};
use crate::base::{Key, Metric, Result, Workers, require, require_memory, validate_recall};
use crate::filter::Filter;
use crate::state::State;

/// The most neighbours in one answer, which is 20 GB.
pub const MAX_RESULTS: usize = 1_000_000_000;

/// A batch is answered in blocks of at most so many queries and neighbours, which bounds what it holds beside its answer.
const BLOCK_QUERIES: usize = 1 << 14;
pub const BLOCK_RESULTS: usize = 1 << 19;
/// What a query holds while it is answered: a few copies of its row, and its bookkeeping.
const RESULT_BYTES: usize = 96;
const QUERY_BYTES: usize = 512;
/// At most about this many queries at a time have probes, each the size of two vectors.
const MOST_PROBES: usize = 64;

/// How hard a search tries.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Effort {
    /// Meet the index's recall target, by whichever method is cheapest.
    #[default]
    Target,
    /// The same for another target.
    Recall(f64),
    /// Walk the graph with this beam, or with `k` if that is larger.
    Ef(usize),
    /// Compare with every vector.
    Exact,
}

impl Effort {
    /// For a search of `k + 1` whose query is sure to find itself, which must not count.
    pub(crate) fn with_one_sure(self, k: usize) -> Self {
        match self {
            Self::Recall(recall) if recall > 0.0 => Self::Recall(1.0 - (1.0 - recall) * k as f64 / (k as f64 + 1.0)),
            other => other,
        }
    }

    /// With the index's own target, `recall`, spelled out.
    pub(crate) fn or(self, recall: f64) -> Self {
        if self == Self::Target { Self::Recall(recall) } else { self }
    }
}

/// The options of a search.
#[derive(Clone, Copy, Default)]
pub struct Search<'a> {
    /// How hard to try.
    pub effort: Effort,
    /// Which keys may be returned.
    pub filter: Option<Filter<'a>>,
    /// The name of an attribute. Only the nearest key with each of its values is returned, and a key without it is a
    /// group of its own.
    pub group_by: Option<&'a str>,
    /// `None` uses all cores where that pays.
    pub threads: Option<usize>,
    /// Asked often, on the calling thread. True ends the call with [`Error::Interrupted`](crate::Error::Interrupted).
    /// It may read the index. Changing or saving it from here is an error.
    pub stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl std::fmt::Debug for Search<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("Search")
            .field("effort", &self.effort)
            .field("filter", &self.filter)
            .field("group_by", &self.group_by)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}

impl Search<'_> {
    /// Runs `search` on the threads that these options allow.
    pub(crate) fn run<R>(&self, search: impl FnOnce(&Workers) -> Result<R>) -> Result<R> {
        let mut ask = |_, _| if self.stop.is_some_and(|stop| stop()) { Break(()) } else { Continue(()) };
        search(&Workers::new(self.threads)?.reporting(Some(&mut ask), 0))
    }

    /// Fails if the filter or `group_by` does not fit the attributes. An index with no keys has no `schema`.
    pub(crate) fn check_names(&self, schema: Option<&Schema>) -> Result<()> {
        if let Some((name, schema)) = self.group_by.zip(schema) {
            let (_, kinds) = schema.require(name)?;
            require!(
                kinds.is_disjoint(Kind::COLLECTIONS),
                "the attribute {name:?} holds lists or objects, so it cannot be grouped by"
            );
        }
        self.filter.map_or(Ok(()), |filter| filter.check(schema))
    }

    /// For a `call` that works on all keys at once.
    pub(crate) fn check_plain(&self, call: &str) -> Result<()> {
        require!(self.filter.and_then(Filter::queries).is_none(), "{call} takes one filter, not one per row");
        require!(self.group_by.is_none(), "{call} takes no group_by");
        Ok(())
    }

    /// Checks a search of `queries` queries among `len` keys. Returns `k`, cut to that size.
    pub(crate) fn check(&self, queries: usize, k: usize, len: usize) -> Result<usize> {
        require!(k > 0, "k must be at least 1");
        require!(self.effort != Effort::Ef(0), "ef must be at least 1");
        if let Effort::Recall(recall) = self.effort {
            validate_recall(recall)?;
        }
        if let Some(filters) = self.filter.and_then(Filter::queries) {
            require!(filters == queries, "there are {filters} filters for {queries} queries");
        }
        let k = k.min(len);
        require!(
            k.saturating_mul(queries) <= MAX_RESULTS,
            "{queries} rows of {k} neighbours are over the limit of {MAX_RESULTS} in one call"
        );
        Ok(k)
    }
}

/// How far a search looks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Depth {
    /// A walk with this beam.
    Fixed(usize),
    /// A walk that stops by distance, with about this beam for a typical query, or a scan where that is cheaper.
    Adaptive(usize),
    /// The same, but every node in the beam gets an exact distance, in case the codes misjudge it.
    Thorough(usize),
    Exact,
}

impl Depth {
    pub fn beam(self) -> Option<usize> {
        match self {
            Self::Fixed(ef) | Self::Adaptive(ef) | Self::Thorough(ef) => Some(ef),
            Self::Exact => None,
        }
    }

    pub fn is_adaptive(self) -> bool {
        matches!(self, Self::Adaptive(_) | Self::Thorough(_))
    }

    pub fn with_beam(mut self, change: impl FnOnce(usize) -> usize) -> Self {
        if let Self::Fixed(ef) | Self::Adaptive(ef) | Self::Thorough(ef) = &mut self {
            *ef = change(*ef);
        }
        self
    }
}

/// What to do about the rows of a query that was taken from the index itself.
#[derive(Clone, Copy, Default)]
pub enum Own<'a> {
    #[default]
    None,
    /// Search as if the vectors of these keys had never been added.
    Hidden(&'a [Key]),
    /// Start the walk at this node.
    Start(u32),
}

/// The checked queries of one call.
#[derive(Clone, Copy, Default)]
pub struct Batch<'a> {
    pub queries: &'a [f32],
    pub dim: usize,
    pub k: usize,
    pub filter: Option<Filter<'a>>,
    pub group_by: Option<&'a str>,
    /// One for each query, or none at all.
    pub own: &'a [Own<'a>],
    /// How many queries would share the cost of a scan.
    pub sharing: usize,
}

impl<'a> Batch<'a> {
    /// Checks a search of `len` keys of this dimension and metric.
    pub fn new(queries: &'a [f32], k: usize, options: &Search<'a>, shape: (usize, Metric), len: usize) -> Result<Self> {
        let (dim, metric) = shape;
        let count = metric.check_rows(queries, dim)?;
        let k = options.check(count, k, len)?;
        let sharing = if options.filter.and_then(Filter::queries).is_some() { 1 } else { count };
        Ok(Self { queries, dim, k, filter: options.filter, group_by: options.group_by, own: &[], sharing })
    }

    /// Runs `search` on such a batch whose queries are the vectors of `nodes`, each starting from its own.
    pub fn around<R>(self, state: &State, nodes: &[u32], search: impl FnOnce(Batch) -> Result<R>) -> Result<R> {
        let own: Vec<_> = nodes.iter().map(|&node| Own::Start(node)).collect();
        search(Batch { queries: &state.vectors.read(nodes)?, own: &own, ..self })
    }

    pub fn len(&self) -> usize {
        self.queries.len() / self.dim
    }

    pub fn rows(&self) -> Vec<usize> {
        (0..self.len()).collect()
    }

    /// The most queries that should be answered at a time.
    pub fn block_size(&self) -> usize {
        (BLOCK_RESULTS / self.k.max(1)).clamp(1, BLOCK_QUERIES)
    }

    /// Fails unless there is memory for answering so many of its `queries` at a time.
    pub fn require_memory(&self, queries: usize) -> Result<()> {
        let probes = queries.min(MOST_PROBES) * 2 * self.dim * size_of::<f32>();
        require_memory(probes + queries * (QUERY_BYTES + self.k * RESULT_BYTES))
    }

    pub fn query(&self, row: usize) -> &'a [f32] {
        &self.queries[row * self.dim..][..self.dim]
    }

    pub fn own(&self, row: usize) -> Own<'a> {
        self.own.get(row).copied().unwrap_or_default()
    }

    pub fn has_filter_per_query(&self) -> bool {
        self.filter.and_then(Filter::queries).is_some()
    }

    /// The same batch under the filter of one of its rows.
    pub fn for_row(&self, row: usize) -> Self {
        Self { filter: self.filter.map(|filter| filter.for_query(row)), ..*self }
    }
}
