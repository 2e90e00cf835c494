//! A filter, applied to one state of an index.

use std::borrow::Cow;
use std::sync::Arc;

use either::Either;

use super::key_set::{KeySet, Located};
use super::kinds::Filter;
use crate::base::{Error, Key, Result, require_memory};
use crate::state::State;

/// A filter, applied to one state of an index.
pub struct Selection<'a> {
    state: &'a State,
    allowed: Option<(&'a KeySet, Arc<Located>)>,
    denied: Option<(&'a KeySet, Arc<Located>)>,
    predicate: Option<&'a (dyn Fn(&Key) -> bool + Sync)>,
}

/// The nodes that are tried to guess how much a filter keeps.
const SAMPLE: usize = 128;

impl<'a> Selection<'a> {
    pub fn new(state: &'a State, filter: Option<Filter<'a>>) -> Result<Self> {
        let all = Self { state, allowed: None, denied: None, predicate: None };
        let locate = |set: &'a KeySet| set.locate(state).map(|located| Some((set, located)));
        match filter {
            None => Ok(all),
            Some(Filter::Allow(set)) => Ok(Self { allowed: locate(set)?, ..all }),
            Some(Filter::Deny(set)) => Ok(Self { denied: locate(set)?, ..all }),
            Some(Filter::AllowExcept(allow, deny)) => {
                Ok(Self { allowed: locate(allow)?, denied: locate(deny)?, ..all })
            }
            Some(Filter::Predicate(predicate)) => Ok(Self { predicate: Some(predicate), ..all }),
            Some(Filter::AllowEach(_) | Filter::Each(_)) => {
                Err(Error::Invalid("this search takes one filter, not one per query".into()))
            }
        }
    }

    pub fn is_filtered(&self) -> bool {
        self.allowed.is_some() || self.denied.is_some() || self.predicate.is_some()
    }

    /// The node's keys that may be returned, ascending.
    #[inline]
    pub fn keys(&self, node: u32) -> impl Iterator<Item = &Key> {
        let keys = &self.state.keys;
        let candidates = match &self.allowed {
            Some((_, located)) if keys.is_shared(node) => Either::Left(located.shared_keys(node)),
            _ => Either::Right(keys.of(node)),
        };
        candidates.filter(|key| {
            self.allowed.as_ref().is_none_or(|(set, _)| set.contains(key))
                && self.denied.as_ref().is_none_or(|(set, _)| !set.contains(key))
                && self.predicate.is_none_or(|predicate| predicate(key))
        })
    }

    /// Whether the node has such a key.
    #[inline]
    pub fn admits(&self, node: u32) -> bool {
        let keys = &self.state.keys;
        let allowed = self.allowed.as_ref().map_or_else(|| keys.live().contains(node), |(_, set)| set.contains(node));
        let has_denied_key = || self.denied.as_ref().is_some_and(|(_, set)| set.contains(node));
        allowed && (self.predicate.is_none() && !has_denied_key() || self.keys(node).next().is_some())
    }

    /// The admitted nodes.
    pub fn nodes(&self) -> Result<Cow<'_, [u32]>> {
        let must_test = self.denied.is_some() || self.predicate.is_some();
        let mut nodes = match &self.allowed {
            Some((_, located)) if !must_test => return Ok(Cow::Borrowed(&located.nodes)),
            Some((_, located)) => require_memory(size_of_val(&located.nodes[..])).map(|()| located.nodes.clone())?,
            None => self.state.live_nodes()?,
        };
        if must_test {
            nodes.retain(|&node| self.admits(node));
        }
        Ok(nodes.into())
    }

    /// About how many nodes are admitted, and how many must be looked at to list them.
    pub fn size(&self) -> (usize, usize) {
        let allowed = self.allowed.as_ref().map(|(_, located)| located);
        let candidates = allowed.map_or(self.state.nodes(), |located| located.nodes.len());
        if self.predicate.is_some() {
            let slots = self.state.graph.slots();
            let sample = (0..SAMPLE).map(|at| (at * slots / SAMPLE) as u32);
            return (slots * sample.filter(|&node| self.admits(node)).count() / SAMPLE, candidates);
        }
        let Some((_, denied)) = &self.denied else { return (candidates, 0) };
        let step = denied.nodes.len().div_ceil(SAMPLE).max(1);
        let among =
            |allowed: &Located| denied.nodes.iter().step_by(step).filter(|&&node| allowed.contains(node)).count();
        let lost = allowed.map_or(denied.nodes.len(), |allowed| step * among(allowed));
        (candidates.saturating_sub(lost), candidates)
    }
}
