use super::index::ShardedIndex;
use crate::attributes::Attributes;
use crate::base::{Key, KeyType, Result, Settings};
use crate::filter::Filter;
use crate::index::Index;
use crate::joins::Pairs;
use crate::recall::Evaluation;
use crate::search::{Neighbours, Search};

/// Declares the trait, and hands each of its methods to the type's own of that name.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// What an [`Index`] and a [`ShardedIndex`] both do, for code that takes either. See those for each method.
        #[doc(hidden)]
        #[allow(clippy::len_without_is_empty, reason = "no caller asks that")]
        pub trait Searchable: Send + Sync {
            $(fn $name(&self, $($argument: $type),*) -> $result;)*
        }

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
    key_type() -> Option<KeyType>;
    contains(key: &Key) -> bool;
    keys() -> Vec<Key>;
    get(keys: &[Key]) -> Result<Vec<f32>>;
    attributes(keys: &[Key], names: Option<&[&str]>) -> Result<Vec<Attributes>>;
    count_where(filter: Filter) -> Result<usize>;
    keys_where(filter: Filter) -> Result<Vec<Key>>;
    similar(keys: &[Key], k: usize, options: &Search) -> Result<Neighbours>;
    pairs(radius: f32, options: &Search) -> Result<Pairs>;
    duplicates(radius: f32, options: &Search) -> Result<Vec<Vec<Key>>>;
    check() -> Result<()>;
    search_with(queries: &[f32], k: usize, options: &Search) -> Result<Neighbours>;
    search_radius(query: &[f32], radius: f32, options: &Search) -> Result<Neighbours>;
    evaluate_with(queries: Option<&[f32]>, k: usize, options: &Search) -> Result<Evaluation>;
}
