//! Numbers as integers in the same order, whose leading bits name a bucket of a quantile sketch.

use super::number::Number;

pub(super) const SIGN: u64 = 1 << 63;

/// An integer with the same order as the value. Both zeros get one key.
#[inline]
pub(crate) fn key<N: Number>(value: N) -> N::Bits {
    let value = value + value.constant(0.0);
    value.to_bits() ^ (value.sign_mask() | SIGN)
}

/// The value that has this key.
#[inline]
pub(super) fn value(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}
