/// The `k` nearest nodes so far, and any that tie with the last, since ties are settled by key.
pub struct Nearest {
    k: usize,
    found: Vec<(f32, u32)>,
    bound: f32,
    /// The list is cut back when it reaches this length.
    limit: usize,
    /// It may grow by one part in this many between cuts.
    eagerness: usize,
}

/// Up to this `k`, the bound is kept exact after every node; beyond it, that would cost more than it saves.
const EAGER: usize = 32;

impl Nearest {
    pub fn new(k: usize) -> Self {
        Self { k, found: Vec::with_capacity(k.min(1024) + 1), bound: f32::INFINITY, limit: k, eagerness: EAGER }
    }

    /// For where a tight bound saves no work.
    pub fn lazy(k: usize) -> Self {
        Self { eagerness: 1, ..Self::new(k) }
    }

    /// No node farther than this is needed.
    pub fn bound(&self) -> f32 {
        self.bound
    }

    #[inline]
    pub fn push(&mut self, distance: f32, node: u32) {
        if distance <= self.bound {
            self.found.push((distance, node));
            if self.found.len() >= self.limit {
                self.cut();
            }
        }
    }

    fn cut(&mut self) {
        let bound = match self.found.len() - self.k {
            0 => self.found.iter().fold(f32::MIN, |most, one| most.max(one.0)),
            _ => self.found.select_nth_unstable_by(self.k - 1, |a, b| a.0.total_cmp(&b.0)).1.0,
        };
        self.found.retain(|one| one.0 <= bound);
        self.bound = bound;
        self.limit = self.found.len() + self.found.len() / self.eagerness + 1;
    }

    /// Nearest first.
    pub fn into_sorted(mut self) -> Vec<(f32, u32)> {
        if self.found.len() > self.k {
            self.cut();
        }
        self.found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        self.found
    }
}
