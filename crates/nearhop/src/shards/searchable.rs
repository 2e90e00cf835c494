use super::index::ShardedIndex;
use crate::base::{Key, Result, Settings};
use crate::index::Index;
use crate::recall::Evaluation;
use crate::search::{Neighbours, Search};

/// What an [`Index`] and a [`ShardedIndex`] both do, for code that takes either. See those for each method.
#[doc(hidden)]
#[expect(clippy::len_without_is_empty, reason = "no caller asks that")]
pub trait Searchable: Send + Sync {
    fn settings(&self) -> Settings;
    fn dim(&self) -> usize;
    fn len(&self) -> usize;
    fn has_text_keys(&self) -> Option<bool>;
    fn contains(&self, key: &Key) -> bool;
    fn keys(&self) -> Vec<Key>;
    fn get(&self, keys: &[Key]) -> Result<Vec<f32>>;
    fn check(&self) -> Result<()>;
    fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours>;
    fn search_radius(&self, query: &[f32], radius: f32, options: &Search) -> Result<Neighbours>;
    fn evaluate_with(&self, queries: Option<&[f32]>, k: usize, options: &Search) -> Result<Evaluation>;
}

/// Hands each method to the type's own of that name.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl Searchable for Index {
            $(fn $name(&self, $($argument: $type),*) -> $result { Index::$name(self, $($argument),*) })*
        }

        impl Searchable for ShardedIndex {
            $(fn $name(&self, $($argument: $type),*) -> $result { ShardedIndex::$name(self, $($argument),*) })*
        }
    };
}

forward! {
    settings() -> Settings;
    dim() -> usize;
    len() -> usize;
    has_text_keys() -> Option<bool>;
    contains(key: &Key) -> bool;
    keys() -> Vec<Key>;
    get(keys: &[Key]) -> Result<Vec<f32>>;
    check() -> Result<()>;
    search_with(queries: &[f32], k: usize, options: &Search) -> Result<Neighbours>;
    search_radius(query: &[f32], radius: f32, options: &Search) -> Result<Neighbours>;
    evaluate_with(queries: Option<&[f32]>, k: usize, options: &Search) -> Result<Evaluation>;
}
