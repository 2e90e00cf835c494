use crate::base::{Key, Result, Settings, reserve};
use crate::filter::{Filter, Selection};
use crate::search::{Neighbours, Search};

/// What a join asks of an index or of shards.
pub trait Joinable {
    fn settings(&self) -> Settings;
    fn get(&self, keys: &[Key]) -> Result<Vec<f32>>;
    fn search_with(&self, queries: &[f32], k: usize, options: &Search) -> Result<Neighbours>;
    fn distinct(&self, filter: Option<Filter>) -> Result<Distinct>;

    /// A search whose queries are the vectors of these `keys`, while no write can happen.
    fn search_around(&self, keys: &[Key], k: usize, options: &Search) -> Result<Neighbours> {
        self.search_with(&self.get(keys)?, k, options)
    }
}

/// The eligible keys, with those of exact copies set aside.
#[derive(Default)]
pub struct Distinct {
    /// One for each node, in an order that keeps near ones together.
    pub firsts: Vec<Key>,
    /// The other keys, each after the position of its first. They are in order.
    pub copies: Vec<(usize, Key)>,
}

impl Distinct {
    pub fn new(selection: &Selection) -> Result<Self> {
        let mut distinct = Self::default();
        for &node in selection.nodes()?.iter() {
            let mut keys = selection.keys(node);
            reserve(&mut distinct.firsts, 1)?;
            distinct.firsts.extend(keys.next());
            for key in keys {
                reserve(&mut distinct.copies, 1)?;
                distinct.copies.push((distinct.firsts.len() - 1, key));
            }
        }
        Ok(distinct)
    }

    pub fn append(&mut self, mut other: Self) -> Result<()> {
        reserve(&mut self.firsts, other.firsts.len())?;
        reserve(&mut self.copies, other.copies.len())?;
        self.copies.extend(other.copies.into_iter().map(|(first, key)| (self.firsts.len() + first, key)));
        self.firsts.append(&mut other.firsts);
        Ok(())
    }

    /// The first key at this position, and then its copies.
    pub fn keys(&self, first: usize) -> impl ExactSizeIterator<Item = &Key> + Clone {
        let start = self.copies.partition_point(|copy| copy.0 < first);
        let count = self.copies[start..].partition_point(|copy| copy.0 == first);
        (0..count + 1).map(move |at| if at == 0 { &self.firsts[first] } else { &self.copies[start + at - 1].1 })
    }
}
