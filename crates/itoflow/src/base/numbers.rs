//! Numbers as people type them, and the search for one that is not finite.

use ndarray::ArrayView2;

use crate::{Error, Real, Result};

/// Any float, infinity and NaN included, with either kind of minus sign.
pub(crate) fn float(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| text.trim().replace(['−', '–'], "-").parse().ok())
}

/// A finite number.
pub fn parse_number(text: &str) -> Result<f64> {
    let help = "write numbers like 2, -0.5 or 1e-3";
    float(text)
        .filter(|value| value.is_finite())
        .ok_or_else(|| Error::input(format!("`{text}` is not a finite number"), help))
}

/// A whole number that is not negative, such as `1000`, `1_000` or `1e3`.
pub fn parse_count(text: &str) -> Result<u64> {
    let digits = text.trim().replace('_', "");
    let whole = || {
        float(&digits).filter(|value| value.fract() == 0.0 && (0.0..1.8e19).contains(value)).map(|value| value as u64)
    };
    let help = "write a whole number from 0 to 1e19, such as 1000 or 1e6";
    digits.parse().ok().or_else(whole).ok_or_else(|| Error::input(format!("`{text}` is not a count"), help))
}

/// Finite numbers with commas between them.
pub fn parse_list(text: &str) -> Result<Vec<f64>> {
    text.split(',').map(parse_number).collect()
}

/// A row and a column, counted from 0.
type Position = (usize, usize);

/// The position and the value of the first cell that is infinite or NaN.
pub(crate) fn first_not_finite<T: Real>(values: ArrayView2<T>) -> Option<(Position, T)> {
    // This pass vectorises, which the search does not.
    let is_finite = values.fold(true, |all, &value| all & (value * T::zero()).is_zero());
    if is_finite {
        return None;
    }
    values.indexed_iter().find(|(_, value)| !value.is_finite()).map(|(at, &value)| (at, value))
}
