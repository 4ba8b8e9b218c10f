//! Numbers written to no more digits than their errors allow.

use itoflow::support::readable;

/// The power of ten of the last digit that is worth printing beside an error: its first, or its second if the first is
/// a 1 or a 2.
fn last_place(error: f64) -> i32 {
    (error / 3.0).log10().floor() as i32
}

/// A value rounded to the last digit that says anything, given its error.
pub(super) fn rounded(value: f64, error: f64) -> String {
    at_place(value, last_place(error))
}

/// Such as "1.491 ± 0.004". The error is rounded up, or left out if it cannot touch the first `most_digits`.
pub(super) fn with_error(value: f64, error: f64, most_digits: usize) -> String {
    if error == 0.0 || digits_to(value, (2.0 * error).log10().ceil() as i32) >= most_digits as i32 {
        return readable(value, most_digits);
    }
    let place = last_place(error);
    let unit = 10f64.powi(place);
    // The factor keeps an error that is a whole number of units from being rounded up by its last bit.
    let error = (error / unit * (1.0 - 1e-12)).ceil() * unit;
    let error = if place < -6 { readable(error, 2) } else { at_place(error, place) };
    format!("{} ± {error}", at_place(value, place))
}

/// How many significant digits a value has down to this power of ten.
fn digits_to(value: f64, place: i32) -> i32 {
    (value.abs().log10().floor() as i32).saturating_sub(place).saturating_add(1)
}

fn at_place(value: f64, place: i32) -> String {
    let is_plain = (-12..=0).contains(&place) && value.abs() < 1e15 && (place >= -6 || value.abs() >= 1e-4);
    if is_plain {
        let text = format!("{value:.0$}", -place as usize);
        // A value that rounds to zero has no sign.
        return if text.parse() == Ok(0.0) { text.replace('-', "") } else { text };
    }
    match digits_to(value, place) {
        digits @ 1.. => readable(value, digits.min(17) as usize),
        _ => readable((value / 10f64.powi(place)).round() * 10f64.powi(place), 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_ends_where_its_error_begins() {
        let cases = [
            (1.490_87, 0.002_03, "1.4909 ± 0.0021"),
            (1.490_87, 0.004, "1.491 ± 0.004"),
            (114.13, 83.0, "110 ± 90"),
            (-0.000_4, 0.05, "0.00 ± 0.05"),
            (3e-13, 2.2e-9, "0 ± 2.2e-9"),
            (0.367_879_441_171, 4.1e-9, "0.367879441 ± 5e-9"),
            (1.234_567e20, 5e16, "1.2346e20 ± 5e16"),
            (1.234_567e-20, 5e-23, "1.235e-20 ± 5e-23"),
            (0.1, 2e-17, "0.1"),
            (0.0, 0.0, "0"),
        ];
        for (value, error, text) in cases {
            assert_eq!(with_error(value, error, 10), text);
        }
    }
}
