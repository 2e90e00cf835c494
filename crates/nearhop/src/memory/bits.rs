use crate::simd::ones;

/// A set of nodes, one bit each.
#[derive(Clone, Default)]
pub struct Bits {
    words: Vec<u64>,
    len: usize,
}

impl Bits {
    #[inline]
    pub fn contains(&self, node: u32) -> bool {
        self.words.get(node as usize / 64).is_some_and(|word| word >> (node % 64) & 1 == 1)
    }

    /// Returns whether the node is new to the set.
    pub fn insert(&mut self, node: u32) -> bool {
        let (word, new) = (node as usize / 64, !self.contains(node));
        if word >= self.words.len() {
            self.words.resize(word + 1, 0);
        }
        self.words[word] |= 1 << (node % 64);
        self.len += usize::from(new);
        new
    }

    pub fn remove(&mut self, node: u32) {
        if self.contains(node) {
            self.words[node as usize / 64] &= !(1 << (node % 64));
            self.len -= 1;
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// [`Self::iter`] collected, faster.
    pub fn to_vec(&self) -> Vec<u32> {
        let mut nodes = Vec::with_capacity(self.len);
        for (&word, first) in self.words.iter().zip((0..).step_by(64)) {
            match word {
                u64::MAX => nodes.extend(first..first + 64),
                _ => nodes.extend(ones(word).map(|bit| first + bit as u32)),
            }
        }
        nodes
    }

    /// The nodes in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.words.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| (64 * at + bit) as u32))
    }
}

impl FromIterator<u32> for Bits {
    fn from_iter<I: IntoIterator<Item = u32>>(nodes: I) -> Self {
        let mut bits = Bits::default();
        for node in nodes {
            bits.insert(node);
        }
        bits
    }
}
