use super::index::ShardedIndex;
use crate::base::Result;
use crate::index::Index;
use crate::search::{Neighbours, Search};

/// What an [`Index`] and a [`ShardedIndex`] both do, for code that takes either.
pub trait Searchable: Sync {
    /// The values in a vector.
    fn dim(&self) -> usize;
    /// The number of keys.
    fn len(&self) -> usize;
    /// Whether it has no keys.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }
    /// Whether its keys are strings; `None` if it never had any.
    fn has_text_keys(&self) -> Option<bool>;
    /// See [`Index::search_with`].
    fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours>;
    /// See [`Index::search_radius`].
    fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours>;
}

macro_rules! searches {
    () => {
        fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours> {
            self.search_with(queries, k, options)
        }

        fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours> {
            self.search_radius(query, radius, options)
        }
    };
}

impl Searchable for Index {
    fn dim(&self) -> usize {
        self.dim()
    }

    fn len(&self) -> usize {
        self.len()
    }

    fn has_text_keys(&self) -> Option<bool> {
        self.has_text_keys()
    }

    searches!();
}

impl Searchable for ShardedIndex {
    fn dim(&self) -> usize {
        self.manifest().settings.dim
    }

    fn len(&self) -> usize {
        self.manifest().vectors()
    }

    fn has_text_keys(&self) -> Option<bool> {
        self.manifest().text_keys
    }

    searches!();
}
