//! Tells a spreadsheet's row of totals from a vector. "Total" may be a key too, so its numbers must bear the label out.

const LABELS: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "mean", "average"];
/// A total may be rounded by this share of itself, and of a typical number.
const TOLERANCE: f64 = 0.01;

pub fn is_summary_label(cell: &[u8]) -> bool {
    let label = cell.trim_ascii();
    LABELS.iter().any(|known| label.strip_suffix(b":").unwrap_or(label).eq_ignore_ascii_case(known.as_bytes()))
}

/// The vectors so far, added up.
pub struct Totals {
    sums: Vec<f64>,
    squares: f64,
    pub rows: u64,
}

impl Totals {
    pub fn new(dim: usize) -> Self {
        Self { sums: vec![0.0; dim], squares: 0.0, rows: 0 }
    }

    pub fn add(&mut self, vector: &[f32]) {
        self.sums.iter_mut().zip(vector).for_each(|(sum, &value)| *sum += f64::from(value));
        // One value from each row tells the size well enough.
        self.squares += f64::from(vector[self.rows as usize % vector.len()]).powi(2);
        self.rows += 1;
    }

    pub fn is_sum(&self, vector: &[f32]) -> bool {
        self.matches(vector, 1.0)
    }

    pub fn is_mean(&self, vector: &[f32]) -> bool {
        self.matches(vector, self.rows as f64)
    }

    fn matches(&self, vector: &[f32], divisor: f64) -> bool {
        let typical = (self.squares / self.rows as f64).sqrt();
        let is_near =
            |expected: f64, value: f32| (expected - f64::from(value)).abs() <= TOLERANCE * (typical + expected.abs());
        self.rows > 1 && self.sums.iter().zip(vector).all(|(sum, &value)| is_near(sum / divisor, value))
    }
}
