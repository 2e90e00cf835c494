/// Items that have been sorted into numbered buckets by counting. Each bucket keeps them in the order that they came.
#[derive(Default)]
pub struct Buckets<T> {
    /// Where each bucket starts in `items`, and then where the last ends.
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Buckets<T> {
    /// From pairs of a number below `count` and an item.
    pub fn new(count: usize, pairs: impl Numbered<T>) -> Self {
        let mut buckets = Self::default();
        buckets.refill(count, pairs);
        buckets
    }

    /// The same in memory that it already has.
    pub fn refill(&mut self, count: usize, pairs: impl Numbered<T>) {
        let Self { starts, items } = self;
        starts.clear();
        starts.resize(count + 1, 0);
        pairs.clone().for_each(|(bucket, _)| starts[bucket] += 1);
        (1..=count).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        items.resize(starts[count] as usize, T::default());
        pairs.rev().for_each(|(bucket, item)| {
            starts[bucket] -= 1;
            items[starts[bucket] as usize] = item;
        });
    }

    #[inline]
    pub fn get(&self, bucket: usize) -> &[T] {
        &self.items[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }

    /// With only the items that `keep` says so of, given their bucket. It is asked in order.
    pub fn filtered(self, mut keep: impl FnMut(usize, T) -> bool) -> Self {
        let Self { mut starts, mut items } = self;
        let count = starts.len() - 1;
        let mut len = 0;
        for bucket in 0..count {
            for at in std::mem::replace(&mut starts[bucket], len as u32)..starts[bucket + 1] {
                items[len] = items[at as usize];
                len += usize::from(keep(bucket, items[len]));
            }
        }
        starts[count] = len as u32;
        Self { starts, items: items[..len].to_vec() }
    }
}

pub trait Numbered<T>: DoubleEndedIterator<Item = (usize, T)> + Clone {}
impl<T, I: DoubleEndedIterator<Item = (usize, T)> + Clone> Numbered<T> for I {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::base::seeded(100))]

        #[test]
        fn each_bucket_has_its_items_in_order(pairs in prop::collection::vec((0..9usize, any::<u8>()), 0..60)) {
            let all = Buckets::new(9, pairs.iter().copied());
            let some = Buckets::new(9, pairs.iter().copied()).filtered(|bucket, item| usize::from(item) % 9 > bucket);
            for bucket in 0..9 {
                let own = pairs.iter().filter(|pair| pair.0 == bucket).map(|pair| &pair.1);
                prop_assert!(own.clone().eq(all.get(bucket)));
                prop_assert!(own.filter(|&&item| usize::from(item) % 9 > bucket).eq(some.get(bucket)));
            }
        }
    }
}
