//! A filter, applied to one state of an index.

use std::borrow::Cow;
use std::sync::Arc;

use either::Either;
use fixedbitset::FixedBitSet;

use super::key_set::KeySet;
use super::kinds::Filter;
use super::matches::{Matcher, Matches};
use crate::base::{Error, Key, Result, require_memory};
use crate::state::State;
use crate::store::{Address, RowSet, TIERS, Tier};

/// The nodes that are tried to guess how much a filter keeps.
const SAMPLE: usize = 128;

/// A filter, applied to one state of an index. Its parts are combined only as far as a search needs.
pub struct Selection<'a> {
    state: &'a State,
    /// The smallest first.
    required: Vec<Arc<Matches>>,
    excluded: Vec<Arc<Matches>>,
    predicates: Vec<&'a (dyn Fn(&Key) -> bool + Sync)>,
}

impl<'a> Selection<'a> {
    pub fn new(state: &'a State, filter: Option<Filter<'a>>) -> Result<Self> {
        let mut selection = Self { state, required: Vec::new(), excluded: Vec::new(), predicates: Vec::new() };
        filter.map_or(Ok(()), |filter| selection.narrow(filter))?;
        selection.required.sort_by_key(|matches| matches.len());
        Ok(selection)
    }

    fn narrow(&mut self, filter: Filter<'a>) -> Result<()> {
        let state = self.state;
        // The index may have had no kind of key when the set was first used.
        let locate =
            |set: &KeySet| state.history.key_rules.check_kind(set.iter().take(1)).and_then(|()| set.matches(state));
        match filter {
            Filter::Allow(set) => self.required.push(locate(set)?),
            Filter::Deny(set) => self.excluded.push(locate(set)?),
            Filter::AllowExcept(allow, deny) => {
                self.required.push(locate(allow)?);
                self.excluded.push(locate(deny)?);
            }
            Filter::Where(condition) => self.required.push(condition.matches(state)?),
            Filter::All(filters) => filters.iter().try_for_each(|&filter| self.narrow(filter))?,
            Filter::Predicate(predicate) => self.predicates.push(predicate),
            Filter::AllowEach(_) | Filter::Each(_) => {
                return Err(Error::Invalid("this call takes one filter, not one per query".into()));
            }
        }
        Ok(())
    }

    pub fn is_filtered(&self) -> bool {
        !(self.required.is_empty() && self.excluded.is_empty() && self.predicates.is_empty())
    }

    /// Whether there is a key at this address that may be returned.
    #[inline]
    fn takes(&self, address: Address) -> bool {
        let keys = &self.state.keys;
        (!self.required.is_empty() || keys.rows(address.tier).contains(address.row))
            && self.required.iter().all(|matches| matches.contains(address))
            && !self.excluded.iter().any(|matches| matches.contains(address))
            && self.predicates.iter().all(|predicate| predicate(&keys.key_at(address)))
    }

    /// Those of a node's keys after its first that may be returned, ascending.
    fn copies(&self, node: u32) -> impl Iterator<Item = Address> {
        let keys = &self.state.keys;
        let own = keys.copies_of(node);
        let candidates = match self.required.first().map(|matches| &matches.rows[Tier::Copy as usize]) {
            // A node may have millions of copies, of which few are wanted.
            Some(wanted) if wanted.len().saturating_mul(wanted.len()) < own.len() => {
                let mut rows: Vec<u32> =
                    wanted.iter().filter(|&row| keys.node_at(Address::copy(row)) == node).collect();
                rows.sort_unstable_by_key(|&row| keys.key_at(Address::copy(row)));
                Either::Left(rows.into_iter())
            }
            _ => Either::Right(own),
        };
        candidates.map(Address::copy).filter(|&address| self.takes(address))
    }

    /// The node's keys that may be returned, ascending.
    #[inline]
    pub fn keys(&self, node: u32) -> impl Iterator<Item = Key> {
        let first = Some(Address::first(node)).filter(|&first| self.takes(first));
        first.into_iter().chain(self.copies(node)).map(|address| self.state.keys.key_at(address))
    }

    /// Whether the node has such a key.
    #[inline]
    pub fn admits(&self, node: u32) -> bool {
        self.takes(Address::first(node)) || self.state.keys.is_shared(node) && self.copies(node).next().is_some()
    }

    /// The rows of a tier whose keys may be returned.
    pub fn rows(&self, tier: Tier) -> Cow<'_, RowSet> {
        let mut required = self.required.iter().map(|matches| &matches.rows[tier as usize]);
        let mut rows = required.next().map_or_else(|| Cow::Owned(self.state.keys.rows(tier).into()), Cow::Borrowed);
        for more in required {
            rows = Cow::Owned(rows.intersection(more));
        }
        for excluded in self.excluded.iter().map(|matches| &matches.rows[tier as usize]).filter(|rows| !rows.is_empty())
        {
            rows = Cow::Owned(rows.into_owned().without(excluded));
        }
        if !self.predicates.is_empty() {
            rows =
                Cow::Owned(RowSet::from_rows(rows.iter().filter(|&row| self.takes(Address { tier, row })).collect()));
        }
        rows
    }

    /// How many keys may be returned.
    pub fn count(&self) -> usize {
        TIERS.into_iter().map(|tier| self.rows(tier).len()).sum()
    }

    /// The nodes that have an eligible key after their first, perhaps more than once.
    fn nodes_of_copies(&self) -> impl Iterator<Item = u32> {
        /// Asking about a node costs as much as listing this many keys.
        const KEYS_PER_NODE: usize = 16;
        let keys = &self.state.keys;
        let rows = self.rows(Tier::Copy);
        if rows.len() > KEYS_PER_NODE * keys.shared().len() {
            return Either::Left(keys.shared().iter().filter(|&node| self.copies(node).next().is_some()));
        }
        Either::Right(rows.into_owned().into_list().into_iter().map(|row| keys.node_at(Address::copy(row))))
    }

    /// The admitted nodes, each once, and mostly ascending.
    pub fn nodes(&self) -> Result<Cow<'_, [u32]>> {
        if !self.is_filtered() {
            return self.state.live_nodes().map(Cow::Owned);
        }
        let candidates = self.required.first().map_or(self.state.keys.len(), |matches| matches.len());
        require_memory((1 + 2 * usize::from(!self.predicates.is_empty())) * candidates * size_of::<u32>())?;
        let first = self.rows(Tier::First);
        let more = RowSet::from_rows(self.nodes_of_copies().filter(|&node| !first.contains(node)).collect());
        let mut nodes = match first {
            Cow::Borrowed(first) => first.to_list(),
            Cow::Owned(first) => Cow::Owned(first.into_list()),
        };
        if !more.is_empty() {
            nodes.to_mut().extend_from_slice(&more.to_list());
        }
        Ok(nodes)
    }

    /// The same as bits.
    pub fn node_bits(&self) -> FixedBitSet {
        let mut bits = self.rows(Tier::First).into_owned().into_bits();
        bits.grow(self.state.graph.slots());
        bits.extend(self.nodes_of_copies().map(|node| node as usize));
        bits
    }

    /// About how many nodes are admitted, and how many must be tested one by one to list them.
    pub fn size(&self) -> (usize, usize) {
        let nodes = self.state.nodes();
        let candidates = self.required.first().map_or(nodes, |matches| matches.len().min(nodes));
        if !self.predicates.is_empty() {
            let slots = self.state.graph.slots();
            let sample = (0..SAMPLE).map(|at| (at * slots / SAMPLE) as u32);
            return (slots * sample.filter(|&node| self.admits(node)).count() / SAMPLE, candidates);
        }
        let excluded: usize = self.excluded.iter().map(|matches| matches.rows[Tier::First as usize].len()).sum();
        let admitted = match &self.required[..] {
            [] => nodes.saturating_sub(excluded),
            [_] if excluded <= candidates / 8 => candidates,
            [smallest, ..] => {
                let (mut tried, mut taken) = (1, 1);
                for node in smallest.rows[Tier::First as usize].sample(SAMPLE) {
                    tried += 1;
                    taken += usize::from(self.takes(Address::first(node)));
                }
                candidates * taken / tried
            }
        };
        (admitted, 0)
    }
}
