/// Nodes with their exact distances, nearest first.
pub type Nodes = Vec<(f32, u32)>;

/// The `k` nearest nodes so far, and any that tie with the last, since ties are settled by key.
pub struct Nearest {
    k: usize,
    found: Vec<(f32, u32)>,
    bound: f32,
    /// Unless the list is kept in order, it is cut back when it reaches this length.
    limit: Option<usize>,
    /// It may grow by one part in this many between cuts.
    eagerness: usize,
}

/// Up to this `k`, the list is kept in order and its bound exact; beyond it, that would cost more than it saves.
const EAGER: usize = 32;

impl Nearest {
    pub fn new(k: usize) -> Self {
        let found = Vec::with_capacity(k.min(1024) + 1);
        Self { k, found, bound: f32::INFINITY, limit: (k > EAGER).then_some(k), eagerness: EAGER }
    }

    /// For where a tight bound saves no work.
    pub fn lazy(k: usize) -> Self {
        Self { eagerness: 1, limit: Some(k), ..Self::new(k) }
    }

    /// No node farther than this is needed.
    pub fn bound(&self) -> f32 {
        self.bound
    }

    #[inline]
    pub fn push(&mut self, distance: f32, node: u32) {
        if distance <= self.bound {
            self.found.push((distance, node));
            match self.limit {
                None => self.sort_last(),
                Some(limit) if self.found.len() >= limit => self.cut(),
                Some(_) => {}
            }
        }
    }

    #[inline]
    fn sort_last(&mut self) {
        let mut at = self.found.len() - 1;
        let last = self.found[at];
        while at > 0 && self.found[at - 1].0 > last.0 {
            self.found[at] = self.found[at - 1];
            at -= 1;
        }
        self.found[at] = last;
        self.bound = self.found.get(self.k - 1).map_or(f32::INFINITY, |kth| kth.0);
        while self.found.pop_if(|one| one.0 > self.bound).is_some() {}
    }

    fn cut(&mut self) {
        let bound = match self.found.len() - self.k {
            0 => self.found.iter().fold(f32::MIN, |most, one| most.max(one.0)),
            _ => self.found.select_nth_unstable_by(self.k - 1, |a, b| a.0.total_cmp(&b.0)).1.0,
        };
        self.found.retain(|one| one.0 <= bound);
        self.bound = bound;
        self.limit = Some(self.found.len() + self.found.len() / self.eagerness + 1);
    }

    pub fn into_sorted(mut self) -> Nodes {
        if self.limit.is_some() {
            if self.found.len() > self.k {
                self.cut();
            }
            self.found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        }
        self.found
    }
}
