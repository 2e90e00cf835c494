//! One figure, measured several times.

use serde::Serialize;

/// The values that a figure took over repeated runs or seeds. With no values, the summaries are NaN.
#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// In the order measured.
    pub values: Vec<f64>,
}

impl Spread {
    pub(crate) fn over<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> Self {
        runs.iter().map(figure).collect()
    }

    /// Combines two figures run by run.
    pub(crate) fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        self.values.iter().zip(&other.values).map(|(&a, &b)| combine(a, b)).collect()
    }

    /// The median, followed by the range unless its ends print alike.
    pub(crate) fn show(&self, format: impl Fn(f64) -> String) -> String {
        let [median, min, max] = [self.median, self.min, self.max].map(format);
        if min == max { median } else { format!("{median} ({min} to {max})") }
    }

    /// Half the range, as a share of the median.
    pub(crate) fn relative(&self) -> f64 {
        (self.max - self.min) / 2.0 / self.median
    }
}

impl FromIterator<f64> for Spread {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        let [min, median, max] = quantiles(values.clone(), [0.0, 0.5, 1.0]);
        Self { median, min, max, values }
    }
}

/// Quantiles, interpolated between the two nearest values.
pub(crate) fn quantiles<const N: usize>(mut values: Vec<f64>, shares: [f64; N]) -> [f64; N] {
    values.sort_by(f64::total_cmp);
    shares.map(|share| {
        let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
        let rank = share * last as f64;
        let low = values[rank.floor() as usize];
        let high = values[rank.ceil() as usize];
        low + (high - low) * rank.fract()
    })
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summarises_unsorted_values() {
        let spread: Spread = [4.0, 1.0, 2.0, 9.0].into_iter().collect();
        assert_eq!(spread.show(|value| value.to_string()), "3 (1 to 9)");
        assert_eq!(quantiles((0..=100).rev().map(f64::from).collect(), [0.95, 0.99]), [95.0, 99.0]);
    }
}
