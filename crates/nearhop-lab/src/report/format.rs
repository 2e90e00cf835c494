//! How each kind of figure is written. A figure that is not finite is written as [`MISSING`].

use bytesize::ByteSize;
use thousands::Separable;

pub const MISSING: &str = "-";

fn finite(value: f64, write: impl FnOnce() -> String) -> String {
    if value.is_finite() { write() } else { MISSING.to_owned() }
}

pub fn optional<T>(value: Option<T>, write: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| MISSING.to_owned(), write)
}

pub fn count(value: usize) -> String {
    value.separate_with_commas()
}

pub fn whole(value: f64) -> String {
    finite(value, || format!("{value:.0}").separate_with_commas())
}

/// At least three significant digits.
pub fn number(value: f64) -> String {
    with_digits(value, 3.0)
}

fn with_digits(value: f64, digits: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { (digits - 1.0 - value.abs().log10().floor()).clamp(0.0, 9.0) };
    finite(value, || format!("{value:.*}", decimals as usize).separate_with_commas())
}

/// Two significant digits, for an estimate.
pub fn rough(value: f64) -> String {
    let unit = 10f64.powf(value.log10().floor() - 1.0);
    with_digits((value / unit).round() * unit, 2.0)
}

pub fn recall(value: f64) -> String {
    finite(value, || format!("{value:.3}"))
}

pub fn times(value: f64) -> String {
    finite(value, || format!("{}x", number(value)))
}

pub fn percent(share: f64) -> String {
    finite(share, || format!("{:.1}%", 100.0 * share))
}

pub fn micros(seconds: f64) -> String {
    number(seconds * 1e6)
}

pub fn duration(seconds: f64) -> String {
    duration_as(seconds, number)
}

pub fn duration_as(seconds: f64, write: fn(f64) -> String) -> String {
    let units = [("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3)];
    let (name, unit) = units.into_iter().find(|&(_, unit)| seconds >= unit).unwrap_or(("µs", 1e-6));
    finite(seconds, || format!("{} {name}", write(seconds / unit)))
}

pub fn bytes(value: f64) -> String {
    ByteSize(value.round() as u64).display().si().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_their_significant_digits() {
        assert_eq!([0.0, 0.01234, 25.84, 4059.4, f64::NAN].map(number), ["0", "0.0123", "25.8", "4,059", "-"]);
        assert_eq!([1449.0, 96.4, 0.5].map(rough), ["1,400", "96", "0.50"]);
        assert_eq!([2e-5, 0.25, 90.0, 7200.0].map(duration), ["20.0 µs", "250 ms", "1.50 min", "2.00 h"]);
    }
}
