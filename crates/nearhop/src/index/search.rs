//! The public searches.

use super::callers::is_in_callback;
use super::handle::Index;
use crate::base::Result;
use crate::recall::Auditor;
use crate::search::{Batch, Neighbours, Search, within_radius};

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
        let batch = Batch::new(queries, k, options, (self.dim, self.metric), self.len())?;
        let effort = options.effort.or(self.recall);
        self.call(options, |options| options.run(|workers| auditor.search(self, batch, effort, workers)))
    }

    /// Every vector at most `radius` from one `query`, as a single row.
    pub fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
        within_radius(query, self.dim, radius, |k| self.search_with(query, k, options))
    }

    /// Runs a search whose options may have callbacks.
    pub(super) fn call<R>(&self, options: &Search, search: impl FnOnce(&Search) -> R) -> R {
        // On another thread, a predicate could not tell whose callback it runs under.
        let threads = if options.filter.is_some() && is_in_callback() { Some(1) } else { options.threads };
        let _entered = self.shared.enter();
        search(&Search { threads, ..*options })
    }
}
