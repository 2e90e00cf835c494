//! Comparisons joined by and, or and not.

use std::borrow::Cow;

use super::comparison::Comparison;
use crate::attributes::Schema;
use crate::base::{Error, Result, require_memory};
use crate::state::State;
use crate::store::{Address, RowSet, Tier};

#[derive(Clone, Debug)]
pub enum Clause {
    All(Vec<Clause>),
    Any(Vec<Clause>),
    Not(Box<Clause>),
    Compare(Comparison),
    /// A mistake, which is reported when the condition is used.
    Invalid(String),
}

impl Clause {
    /// Without a `schema`, it finds only the mistakes that are so in any index.
    pub fn check(&self, schema: Option<&Schema>) -> Result<()> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().try_for_each(|part| part.check(schema)),
            Self::Not(inner) => inner.check(schema),
            Self::Compare(comparison) => schema.map_or(Ok(()), |schema| comparison.check(schema)),
            Self::Invalid(problem) => Err(Error::Invalid(problem.clone())),
        }
    }

    /// Its truth, if its empty lists settle that for any row.
    pub fn constant(&self) -> Option<bool> {
        match self {
            Self::All(parts) | Self::Any(parts) => {
                let decisive = matches!(self, Self::Any(_));
                let truths: Vec<_> = parts.iter().map(Self::constant).collect();
                if truths.contains(&Some(decisive)) {
                    Some(decisive)
                } else {
                    (!truths.contains(&None)).then_some(!decisive)
                }
            }
            Self::Not(inner) => inner.constant().map(|truth| !truth),
            Self::Compare(comparison) => comparison.is_void().then_some(false),
            Self::Invalid(_) => None,
        }
    }

    pub fn holds(&self, state: &State, address: Address) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(state, address)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(state, address)),
            Self::Not(inner) => !inner.holds(state, address),
            Self::Compare(comparison) => comparison.holds(state, address),
            Self::Invalid(_) => false,
        }
    }

    /// The rows of a tier for which it holds.
    pub fn rows<'a>(&self, state: &'a State, tier: Tier) -> Result<Cow<'a, RowSet>> {
        match self {
            Self::All(parts) => Self::rows_of_all(parts, state, tier),
            Self::Any(parts) => {
                // A few at a time, since each may take a bit for every row.
                let mut rows = RowSet::default();
                for parts in parts.chunks(8) {
                    let sets = parts.iter().map(|part| part.rows(state, tier)).chain([Ok(Cow::Owned(rows))]);
                    rows = RowSet::union(&sets.collect::<Result<Vec<_>>>()?);
                }
                Ok(Cow::Owned(rows))
            }
            Self::Not(_) => Self::rows_of_all(std::slice::from_ref(self), state, tier),
            Self::Compare(comparison) => comparison.rows(state, tier),
            Self::Invalid(problem) => Err(Error::Invalid(problem.clone())),
        }
    }

    fn rows_of_all<'a>(parts: &[Self], state: &'a State, tier: Tier) -> Result<Cow<'a, RowSet>> {
        let mut rows: Option<Cow<RowSet>> = None;
        for part in parts.iter().filter(|part| !matches!(part, Self::Not(_))) {
            let more = part.rows(state, tier)?;
            rows = Some(rows.map(|rows| Cow::Owned(rows.intersection(&more))).unwrap_or(more));
        }
        let mut rows = match rows {
            Some(rows) => rows,
            None => require_memory(state.graph.slots() / 8).map(|()| Cow::Owned(state.keys.rows(tier).into()))?,
        };
        for part in parts {
            if let Self::Not(inner) = part {
                rows = Cow::Owned(rows.into_owned().without(&*inner.rows(state, tier)?));
            }
        }
        Ok(rows)
    }

    /// About what [`Self::rows`] takes, in the planner's nanoseconds.
    pub fn cost(&self, state: &State) -> f64 {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().map(|part| part.cost(state)).sum(),
            Self::Not(inner) => inner.cost(state),
            Self::Compare(comparison) => comparison.cost(state),
            Self::Invalid(_) => 0.0,
        }
    }
}
