//! Numbers in messages and tables.

/// A number for people to read, rounded to so many significant digits and with no trailing zeros.
pub fn readable(value: f64, digits: usize) -> String {
    let decimals = digits.max(1) - 1;
    let rounded = format!("{value:.decimals$e}").parse::<f64>().ok();
    let rounded = rounded.filter(|rounded| rounded.is_finite()).unwrap_or(value);
    let plain_sizes = 1e-4..10f64.powi(digits.max(6) as i32);
    if rounded == 0.0 || plain_sizes.contains(&rounded.abs()) {
        // Adding zero drops the sign of -0.
        format!("{}", rounded + 0.0)
    } else {
        format!("{rounded:e}")
    }
}
