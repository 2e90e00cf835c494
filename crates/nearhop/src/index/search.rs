//! The public searches.

use super::backing::Backing;
use super::callers::is_in_callback;
use super::handle::Index;
use crate::base::{Key, Result, Settings};
use crate::filter::Filter;
use crate::joins::{self, Distinct, Joinable, Pairs};
use crate::recall::Auditor;
use crate::search::{Batch, Neighbours, Search, within_radius};
use crate::state::State;

impl Index {
    /// The `k` nearest vectors to each row of `queries`, at the index's recall target.
    ///
    /// The index audits a few of the queries, and sets its effort from them. So an answer may depend on the searches
    /// before it, but not on timing or on the number of threads.
    pub fn search(&self, queries: &[f32], k: usize) -> Result<Neighbours> {
        self.search_with(queries, k, &Search::default())
    }

    /// [`search`](Self::search) with options.
    ///
    /// ```
    /// use nearhop::{Effort, Filter, Index, Key, KeySet, Metric, Search};
    ///
    /// let index = Index::new(1, Metric::L2)?;
    /// index.add(&[0.0, 1.0, 2.0, 3.0])?;
    /// let odd: KeySet = [1, 3].into_iter().map(Key::Int).collect();
    /// let options = Search { effort: Effort::Recall(0.95), filter: Some(Filter::Allow(&odd)), ..Search::default() };
    /// assert_eq!(index.search_with(&[0.0], 10, &options)?.keys, [Key::Int(1), Key::Int(3)]);
    /// # Ok::<(), nearhop::Error>(())
    /// ```
    pub fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_under(&self.auditor, queries, k, options)
    }

    /// [`search_with`](Self::search_with) under an audit of its own, so that no other search affects it. Its first
    /// hundred or so queries are all audited, which makes a small call much slower.
    pub fn search_isolated(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_under(&Auditor::default(), queries, k, options)
    }

    fn search_under(&self, auditor: &Auditor, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        if let Some(found) = self.in_draft(|draft| draft.search(self, auditor, queries, k, options)) {
            return found;
        }
        self.refresh()?;
        let found = self.search_stored(auditor, queries, k, options, self.checked_len(options)?)?;
        // Closing empties the state, perhaps in the middle of this search.
        self.backing.as_ref().map_or(Ok(()), Backing::require_open).map(|()| found)
    }

    /// Searches the `len` keys of the state as it stands, with no check of attribute names.
    pub(super) fn search_stored(
        &self,
        auditor: &Auditor,
        queries: &[f32],
        k: usize,
        options: &Search,
        len: usize,
    ) -> Result<Neighbours> {
        self.search_batch(auditor, Batch::new(queries, k, options, (self.dim, self.metric), len)?, options)
    }

    fn search_batch(&self, auditor: &Auditor, batch: Batch, options: &Search) -> Result<Neighbours> {
        let effort = options.effort.or(self.recall);
        self.call(options, |options| options.run(|workers| auditor.search(self, batch, effort, workers)))
    }

    /// For each row of `queries`, every vector that is at most `radius` from it.
    pub fn search_radius(&self, queries: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
        within_radius(queries, self.dim, radius, options, |queries, k, options| self.search_with(queries, k, options))
    }

    /// The `k` nearest others to each of these stored keys.
    pub fn similar(&self, keys: &[Key], k: usize, options: &Search) -> Result<Neighbours> {
        joins::similar(self, keys, k, options)
    }

    /// Every pair of eligible keys that are at most `radius` apart, once.
    ///
    /// Each key's neighbours are searched for with the effort of `options`, and a pair is missed only if both of its keys
    /// miss the other. Writes wait until it is done; searches do not.
    pub fn pairs(&self, radius: f32, options: &Search) -> Result<Pairs> {
        self.read_at_length(options, |_, options| joins::pairs(self, radius, options))
    }

    /// The groups of keys that chains of such [`pairs`](Self::pairs) join, each in order, and in order of their first.
    pub fn duplicates(&self, radius: f32, options: &Search) -> Result<Vec<Vec<Key>>> {
        self.read_at_length(options, |_, options| joins::duplicates(self, radius, options))
    }

    /// The number of keys, once the names in `options` have been checked.
    pub(super) fn checked_len(&self, options: &Search) -> Result<usize> {
        let state = self.shared.read();
        options.check_names(state.schema()).map(|()| state.keys.len())
    }

    /// Runs many searches of one state.
    pub(super) fn read_at_length<R>(
        &self,
        options: &Search,
        read: impl FnOnce(&State, &Search) -> Result<R>,
    ) -> Result<R> {
        self.refuse_in_transaction("a search around every key")?;
        self.refresh()?;
        // They must not give way to a writer that is waiting for this read.
        self.call(options, |options| self.shared.read_at_cost(|_| f64::MAX, |state, _| read(state, options)))
    }

    /// Runs a search whose options may have callbacks.
    pub(super) fn call<R>(&self, options: &Search, search: impl FnOnce(&Search) -> R) -> R {
        // On another thread, a predicate could not tell whose callback it runs under.
        let threads = if options.filter.is_some() && is_in_callback() { Some(1) } else { options.threads };
        let _entered = self.shared.enter();
        search(&Search { threads, ..*options })
    }
}

impl Joinable for Index {
    fn settings(&self) -> Settings {
        self.settings()
    }

    fn get(&self, keys: &[Key]) -> Result<Vec<f32>> {
        self.get(keys)
    }

    fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_with(queries, k, options)
    }

    fn distinct(&self, filter: Option<Filter>) -> Result<Distinct> {
        filter.map_or(Ok(()), |filter| filter.check(self.shared.read().schema()))?;
        self.select(filter, |_, selection| Distinct::new(selection))
    }

    /// Each walk starts at its own node.
    fn search_around(&self, keys: &[Key], k: usize, options: &Search) -> Result<Neighbours> {
        let state = self.shared.read();
        let nodes: Vec<u32> = keys.iter().filter_map(|key| state.keys.node(key)).collect();
        let k = options.check(nodes.len(), k, state.keys.len())?;
        let batch = Batch { dim: self.dim, k, filter: options.filter, sharing: nodes.len(), ..Batch::default() };
        batch.around(&state, &nodes, |batch| self.search_batch(&self.auditor, batch, options))
    }
}
