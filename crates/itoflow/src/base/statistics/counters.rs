//! The fast lane of a quantile sketch: plain counters, found by arithmetic, for the buckets of the largest magnitudes.

use fearless_simd::{Level, dispatch};

use super::key::SIGN;

/// The most values that are counted in one call.
pub(super) const CHUNK: usize = 256;

/// A counter is zero until it is opened, and then one more than its count.
#[derive(Default)]
pub(super) struct Counters {
    /// From `top` downward for positive values, and then for negative ones. Each half ends with one that stays shut.
    counts: Vec<u32>,
    /// The leading bits of the largest magnitude within reach.
    top: u64,
    /// How many magnitudes are within reach.
    span: u64,
    dropped_bits: u32,
}

impl Counters {
    /// For so many magnitudes, from a little above `largest` down.
    pub fn new(largest: f64, dropped_bits: u32, magnitudes: usize) -> Self {
        let margin = magnitudes as u64 / 16;
        let largest_finite = (f64::INFINITY.to_bits() >> dropped_bits) - 1;
        let top = ((largest.to_bits() >> dropped_bits) + margin).min(largest_finite);
        let span = magnitudes as u64 + margin;
        Self { counts: vec![0; 2 * (span as usize + 1)], top, span, dropped_bits }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// The position of this value's counter, or of a shut one if it is out of reach.
    #[inline(always)]
    fn place(&self, value: f64) -> u32 {
        let bits = (value + 0.0).to_bits();
        let below = self.top as i64 - ((bits & !SIGN) >> self.dropped_bits) as i64;
        let within = if below < 0 || below > self.span as i64 { self.span } else { below as u64 };
        (within + if bits & SIGN == 0 { 0 } else { self.span + 1 }) as u32
    }

    /// From now on, counts the values of this one's bucket, if it is within reach.
    #[inline]
    pub fn open(&mut self, value: f64) {
        let place = u64::from(self.place(value));
        if place != self.span && place != 2 * self.span + 1 {
            self.counts[place as usize] = self.counts[place as usize].max(1);
        }
    }

    /// How many values of this one's bucket were counted.
    pub fn count(&self, value: f64) -> u64 {
        self.counts.get(self.place(value) as usize).map_or(0, |count| count.saturating_sub(1).into())
    }

    /// Counts up to [`CHUNK`] values, and returns those that have no open counter.
    #[inline]
    pub fn add<'a>(&mut self, values: &[f64], missed: &'a mut [f64; CHUNK]) -> &'a [f64] {
        let mut places = [0; CHUNK];
        dispatch!(Level::new(), _simd => places.iter_mut().zip(values).for_each(|(at, &x)| *at = self.place(x)));
        let mut count = 0;
        // With no branch, since a payoff that is zero half the time would make one unpredictable.
        for (&place, &value) in places.iter().zip(values) {
            let counter = &mut self.counts[place as usize];
            let is_open = u32::from(*counter != 0);
            *counter += is_open;
            missed[count % CHUNK] = value;
            count += 1 - is_open as usize;
        }
        &missed[..count]
    }
}
