use fixedbitset::FixedBitSet;

/// A set of nodes, one bit each, that knows its size.
#[derive(Clone, Default)]
pub struct NodeSet {
    bits: FixedBitSet,
    len: usize,
}

impl NodeSet {
    #[inline]
    pub fn contains(&self, node: u32) -> bool {
        self.bits.contains(node as usize)
    }

    /// Returns whether the node is new to the set.
    pub fn insert(&mut self, node: u32) -> bool {
        self.bits.grow(node as usize + 1);
        let new = !self.bits.put(node as usize);
        self.len += usize::from(new);
        new
    }

    pub fn remove(&mut self, node: u32) {
        if self.contains(node) {
            self.bits.remove(node as usize);
            self.len -= 1;
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn bits(&self) -> &FixedBitSet {
        &self.bits
    }

    /// [`Self::iter`] collected, faster.
    pub fn to_vec(&self) -> Vec<u32> {
        let mut nodes = Vec::with_capacity(self.len);
        if self.len == self.bits.len() {
            nodes.extend(0..self.len as u32);
        } else {
            nodes.extend(self.iter());
        }
        nodes
    }

    /// The nodes in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.bits.ones().map(|node| node as u32)
    }
}

impl FromIterator<u32> for NodeSet {
    fn from_iter<I: IntoIterator<Item = u32>>(nodes: I) -> Self {
        let mut set = Self::default();
        for node in nodes {
            set.insert(node);
        }
        set
    }
}
