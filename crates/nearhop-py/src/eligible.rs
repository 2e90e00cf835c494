//! The `allow`, `deny` and `where` arguments together.

use nearhop::Filter::{All, Allow, Deny, Each};
use nearhop::Search;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::error::require_memory;
use crate::filter::{Criteria, Filter};
use crate::interrupt::watched;
use crate::keys::{first_item, has_rows};

/// What one query's own filter takes, beside its keys.
const FILTER_BYTES: usize = 1024;

pub type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// One of the three.
enum Given {
    Shared(Criteria),
    PerQuery(Vec<Criteria>),
}

impl Given {
    fn new(
        name: &str,
        argument: Argument,
        queries: usize,
        is_per_query: fn(&Bound<'_, PyAny>) -> bool,
        read: fn(&Bound<'_, PyAny>) -> PyResult<Criteria>,
    ) -> PyResult<Self> {
        let Some(argument) = argument else { return Ok(Self::Shared(Criteria::default())) };
        if !is_per_query(argument) {
            return read(argument).map(Self::Shared);
        }
        require_memory(queries * FILTER_BYTES)?;
        let each = argument.try_iter()?.map(|one| read(&one?)).collect::<PyResult<Vec<_>>>()?;
        if each.len() != queries {
            return Err(PyValueError::new_err(format!("{name} has {} filters for {queries} queries", each.len())));
        }
        Ok(Self::PerQuery(each))
    }

    fn for_query(&self, row: usize) -> &Criteria {
        match self {
            Self::Shared(criteria) => criteria,
            Self::PerQuery(each) => &each[row],
        }
    }
}

/// The keys that a call may return.
pub struct Eligible {
    allow: Given,
    deny: Given,
    condition: Given,
    queries: usize,
}

impl Eligible {
    pub fn new([allow, deny, condition]: [Argument; 3], queries: usize) -> PyResult<Self> {
        Ok(Self {
            allow: Given::new("allow", allow, queries, is_one_per_query, Criteria::of_keys)?,
            deny: Given::new("deny", deny, queries, is_one_per_query, Criteria::of_denied)?,
            condition: Given::new("where", condition, queries, is_list, Criteria::of_condition)?,
            queries,
        })
    }

    /// For a call that has no queries, and so takes only one of each.
    pub fn shared([allow, deny, condition]: [Argument; 3]) -> PyResult<Self> {
        if condition.is_some_and(is_list) || [allow, deny].into_iter().flatten().any(is_one_per_query) {
            return Err(PyValueError::new_err("a filter for each query needs the queries"));
        }
        Self::new([allow, deny, condition], 0)
    }

    /// Runs `search` without the GIL, under this filter and with a watch for Ctrl-C.
    pub fn search<T: Send>(
        &self,
        py: Python<'_>,
        options: Search,
        search: impl FnOnce(&Search) -> nearhop::Result<T> + Send,
    ) -> PyResult<T> {
        watched(py, |watch| {
            let stop = || watch.should_stop();
            self.apply(|filter| search(&Search { filter, stop: Some(&stop), ..options }))
        })
    }

    /// Calls `search` with the index's borrowed form of the filter.
    pub fn apply<T>(&self, search: impl FnOnce(Option<nearhop::Filter<'_>>) -> T) -> T {
        let parts = |row| -> Vec<_> {
            let required =
                [&self.allow, &self.condition].into_iter().flat_map(|given| given.for_query(row).parts(Allow));
            required.chain(self.deny.for_query(row).parts(Deny)).collect()
        };
        if [&self.allow, &self.deny, &self.condition].iter().any(|given| matches!(given, Given::PerQuery(_))) {
            let parts: Vec<_> = (0..self.queries).map(parts).collect();
            return search(Some(Each(&parts.iter().map(|parts| All(parts)).collect::<Vec<_>>())));
        }
        let parts = parts(0);
        search((!parts.is_empty()).then_some(All(&parts)))
    }
}

fn is_list(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>()
}

/// Whether an `allow` or a `deny` has a set of keys for each query.
#[pyfunction]
pub fn is_one_per_query(sets: &Bound<'_, PyAny>) -> bool {
    has_rows(sets) || first_item(sets).is_some_and(|first| first.is_instance_of::<Filter>())
}
