//! Sets of rows, as a list while they are few and as bits once they are many.

use std::borrow::Cow;

use either::Either;
use fixedbitset::FixedBitSet;

use crate::memory::NodeSet;
use crate::simd;

/// A list turns into bits once it holds one in this many of the rows up to its last, and back at half as many.
const DENSE: usize = 64;
/// Comparing with this many rows at once is quicker than a binary search.
const SHORT_LIST: usize = 96;

#[derive(Clone)]
pub enum RowSet {
    /// Ascending.
    List(Vec<u32>),
    /// With their count.
    Bits(FixedBitSet, usize),
}

impl Default for RowSet {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl RowSet {
    pub fn from_bits(bits: FixedBitSet) -> Self {
        let len = simd::count_ones(bits.as_slice());
        Self::Bits(bits, len).settled()
    }

    /// The `rows` may come in any order, and more than once.
    pub fn from_rows(mut rows: Vec<u32>) -> Self {
        let span = rows.iter().max().map_or(0, |&last| last as usize + 1);
        // Sorting costs several times as much for each row as setting its bit.
        if rows.len() * 16 * DENSE < span {
            rows.sort_unstable();
            rows.dedup();
            return Self::List(rows);
        }
        Self::from_bits(bits_of(&rows, span))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::List(rows) => rows.len(),
            Self::Bits(_, len) => *len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::List(rows) => rows.capacity() * size_of::<u32>(),
            Self::Bits(bits, _) => size_of_val(bits.as_slice()),
        }
    }

    /// All its rows are below this.
    fn span(&self) -> usize {
        match self {
            Self::List(rows) => rows.last().map_or(0, |&last| last as usize + 1),
            Self::Bits(bits, _) => bits.len(),
        }
    }

    #[inline]
    pub fn contains(&self, row: u32) -> bool {
        match self {
            Self::List(rows) if rows.len() <= SHORT_LIST => rows.contains(&row),
            Self::List(rows) => rows.binary_search(&row).is_ok(),
            Self::Bits(bits, _) => bits.contains(row as usize),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        match self {
            Self::List(rows) => Either::Left(rows.iter().copied()),
            Self::Bits(bits, _) => Either::Right(bits.ones().map(|row| row as u32)),
        }
    }

    pub fn to_list(&self) -> Cow<'_, [u32]> {
        match self {
            Self::List(rows) => rows.into(),
            Self::Bits(bits, len) => simd::list_ones(bits.as_slice(), *len).into(),
        }
    }

    pub fn into_list(self) -> Vec<u32> {
        if let Self::List(rows) = self { rows } else { self.to_list().into_owned() }
    }

    pub fn into_bits(self) -> FixedBitSet {
        match self {
            Self::List(ref rows) => bits_of(rows, self.span()),
            Self::Bits(bits, _) => bits,
        }
    }

    /// About `count` of its rows, spread over all of it.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = u32> {
        match self {
            Self::List(rows) => Either::Left(rows.iter().copied().step_by(rows.len().div_ceil(count).max(1))),
            Self::Bits(bits, len) => {
                let words = bits.as_slice().iter().zip((0..).step_by(64)).step_by(len.div_ceil(count).max(1));
                Either::Right(words.flat_map(|(&word, start)| simd::ones(word as u64).map(move |at| start + at as u32)))
            }
        }
    }

    /// Puts the row in if it is `wanted`, and otherwise takes it out.
    pub fn set(&mut self, row: u32, wanted: bool) {
        match self {
            Self::List(rows) if wanted && rows.last().is_none_or(|&last| last < row) => rows.push(row),
            Self::List(rows) => match rows.binary_search(&row) {
                Err(at) if wanted => rows.insert(at, row),
                Ok(at) if !wanted => drop(rows.remove(at)),
                _ => {}
            },
            Self::Bits(bits, len) if bits.contains(row as usize) != wanted => {
                if row as usize >= bits.len() {
                    bits.grow((row as usize + 1).max(bits.len() + bits.len() / 8));
                }
                bits.set(row as usize, wanted);
                *len = if wanted { *len + 1 } else { *len - 1 };
            }
            Self::Bits(..) => {}
        }
        *self = std::mem::take(self).settled();
    }

    /// In the form that suits its size.
    fn settled(self) -> Self {
        let span = self.span();
        match self {
            Self::List(rows) if rows.len() * DENSE > span + DENSE * DENSE => {
                Self::Bits(bits_of(&rows, span), rows.len())
            }
            Self::Bits(_, len) if len * 2 * DENSE < span => Self::List(self.into_list()),
            settled => settled,
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Bits(bits, _), Self::Bits(other, _)) => {
                let mut both = bits.clone();
                both.intersect_with(other);
                Self::from_bits(both)
            }
            (Self::List(rows), Self::List(fewer)) if fewer.len() < rows.len() => other.intersection(self),
            (Self::List(rows), other) | (other, Self::List(rows)) => {
                Self::List(rows.iter().copied().filter(|&row| other.contains(row)).collect())
            }
        }
    }

    pub fn without(mut self, other: &Self) -> Self {
        match (&mut self, other) {
            (Self::Bits(bits, _), Self::Bits(other, _)) => {
                bits.difference_with(other);
                return Self::from_bits(std::mem::take(bits));
            }
            (Self::List(rows), _) if other.len() * 8 > rows.len() => rows.retain(|&row| !other.contains(row)),
            _ => other.iter().for_each(|row| self.set(row, false)),
        }
        self
    }

    pub fn union(sets: &[impl AsRef<Self>]) -> Self {
        let sets = || sets.iter().map(AsRef::as_ref);
        let span = sets().map(Self::span).max().unwrap_or(0);
        if sets().map(Self::len).sum::<usize>() * DENSE < span {
            let mut rows = Vec::new();
            sets().for_each(|set| rows.extend_from_slice(&set.to_list()));
            // This sort merges runs that are in order already.
            rows.sort();
            rows.dedup();
            return Self::List(rows);
        }
        let mut all = FixedBitSet::with_capacity(span);
        for set in sets() {
            match set {
                Self::List(rows) => rows.iter().for_each(|&row| all.insert(row as usize)),
                Self::Bits(bits, _) => all.union_with(bits),
            }
        }
        Self::from_bits(all)
    }
}

impl From<&NodeSet> for RowSet {
    fn from(rows: &NodeSet) -> Self {
        Self::Bits(rows.bits().clone(), rows.len())
    }
}

impl AsRef<Self> for RowSet {
    fn as_ref(&self) -> &Self {
        self
    }
}

fn bits_of(rows: &[u32], span: usize) -> FixedBitSet {
    let mut bits = FixedBitSet::with_capacity(span);
    rows.iter().for_each(|&row| bits.insert(row as usize));
    bits
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn rows() -> impl Strategy<Value = Vec<u32>> {
        prop::sample::select(vec![300, 20_000, 900_000u32]).prop_flat_map(|span| prop::collection::vec(0..span, 0..700))
    }

    proptest! {
        #![proptest_config(crate::base::seeded(300))]

        #[test]
        fn it_behaves_like_a_set(first in rows(), second in rows()) {
            let [a, b] = [&first, &second].map(|rows| BTreeSet::from_iter(rows.iter().copied()));
            let whole = RowSet::from_rows(first);
            let mut grown = RowSet::default();
            second.iter().for_each(|&row| grown.set(row, true));
            let mut shrunk = whole.clone();
            second.iter().for_each(|&row| shrunk.set(row, false));
            for (set, model) in [
                (whole.intersection(&grown), &a & &b),
                (RowSet::union(&[&whole, &grown]), &a | &b),
                (whole.without(&grown), &a - &b),
                (shrunk, &a - &b),
            ] {
                prop_assert!(set.len() == model.len() && set.iter().eq(model.iter().copied()));
                prop_assert!(set.to_list().iter().eq(&model) && set.sample(50).all(|row| model.contains(&row)));
                prop_assert!(a.iter().all(|row| set.contains(*row) == model.contains(row)));
            }
        }
    }
}
