//! Quantiles in bounded memory.
//!
//! A sketch counts values by their leading bits, dropping as few trailing bits as keeps the occupied buckets within
//! its capacity. Empty buckets cost nothing, so the resolution goes where the data is: around 1e8 ± 1 as well as over
//! thirty orders of magnitude. The outcome depends only on the values, not on their order.

use super::QUANTILE_LEVELS;
use super::counters::{CHUNK, Counters};

#[derive(Clone, Copy)]
pub(crate) struct Quantiles {
    pub values: [f64; QUANTILE_LEVELS.len()],
    pub error: f64,
}

impl Quantiles {
    /// From an estimate of the value of each rank, with its error bound.
    fn from_ranks(count: u64, mut ranked: impl FnMut(u64) -> (f64, f64)) -> Self {
        if count == 0 {
            return Self { values: [f64::NAN; QUANTILE_LEVELS.len()], error: f64::NAN };
        }
        let mut error = 0f64;
        let values = QUANTILE_LEVELS.map(|level| {
            let position = level * (count - 1) as f64;
            let rank = position as u64;
            let (below, above) = (ranked(rank), ranked((rank + 1).min(count - 1)));
            error = error.max(below.1).max(above.1);
            between(below.0, above.0, position - rank as f64)
        });
        Self { values, error }
    }

    /// Of the finite values, which are reordered.
    pub fn exact(values: &mut [f64]) -> Self {
        values.sort_unstable_by_key(|&value| if value.is_finite() { key(value) } else { u64::MAX });
        Self::from_ranks(values.partition_point(|value| value.is_finite()) as u64, |rank| (values[rank as usize], 0.0))
    }
}

/// Halving first keeps the difference finite.
fn between(low: f64, high: f64, fraction: f64) -> f64 {
    let half = (0.5 * high - 0.5 * low) * fraction;
    low + half + half
}

/// An integer with the same order as the value. Both zeros get one key.
#[inline]
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
struct Bucket {
    /// The key of one of its values.
    key: u64,
    /// Zero for an empty slot. Includes [`MIXED`].
    count: u64,
}

/// Set once a bucket holds different values. Until then it is exact, as for a payoff that is often zero.
const MIXED: u64 = 1 << 63;

impl Bucket {
    #[inline]
    fn absorb(&mut self, other: Bucket) {
        let mixed = if self.key == other.key { other.count & MIXED } else { MIXED };
        self.count = (self.count + (other.count & !MIXED)) | mixed;
    }
}

/// A hash table of buckets with linear probing, which is set up only once there are many values.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Sketch {
    /// The keys of the first values. Sorting them finds nearly the final resolution at a stroke.
    early: Vec<u64>,
    slots: Vec<Bucket>,
    occupied: usize,
    dropped_bits: u32,
    capacity: usize,
    /// They stand in for buckets that are mixed, and so need only a count.
    #[serde(skip)]
    counters: Counters,
    /// How many values they have been offered.
    #[serde(skip)]
    offered: usize,
}

impl Sketch {
    /// It is exact for up to so many distinct values.
    pub fn new(capacity: usize) -> Self {
        let (early, slots, counters) = Default::default();
        Self { early, slots, occupied: 0, dropped_bits: 0, capacity, counters, offered: 0 }
    }

    /// The most that it takes for so many values.
    pub fn bytes(capacity: usize, values: u64) -> u64 {
        (41 * capacity as u64).min(values.saturating_mul(16))
    }

    /// Counts the finite values.
    pub fn extend(&mut self, mut values: &[f64]) {
        if self.slots.is_empty() {
            let (first, rest) = values.split_at(values.len().min((4 * self.capacity).saturating_sub(self.early.len())));
            self.early.reserve(first.len());
            self.early.extend(first.iter().filter(|value| value.is_finite()).map(|&value| key(value)));
            values = rest;
        }
        let mut missed = [0.0; CHUNK];
        for values in values.chunks(CHUNK) {
            let rest = if self.counters.is_empty() { values } else { self.counters.add(values, &mut missed) };
            self.add(rest.iter().filter(|value| value.is_finite()).map(|&value| Bucket { key: key(value), count: 1 }));
            self.offered += values.len();
            // Before a counter can overflow.
            if self.offered > i32::MAX as usize {
                self.settle();
                self.open_counters();
            }
        }
    }

    /// With all its counts in its buckets, as it must be to serialise.
    pub fn settled(mut self) -> Self {
        self.settle();
        self
    }

    fn settle(&mut self) {
        let counters = std::mem::take(&mut self.counters);
        for bucket in self.slots.iter_mut().filter(|bucket| bucket.count & MIXED != 0) {
            bucket.count += counters.count(value(bucket.key));
        }
        self.offered = 0;
    }

    fn open_counters(&mut self) {
        let mixed = || self.slots.iter().filter(|bucket| bucket.count & MIXED != 0).map(|bucket| value(bucket.key));
        if let Some(largest) = mixed().map(f64::abs).reduce(f64::max) {
            self.counters = Counters::new(largest, self.dropped_bits, self.capacity);
            mixed().for_each(|value| self.counters.open(value));
        }
    }

    /// The capacity, and how many low bits the buckets ignore so far.
    pub fn resolution(&self) -> (usize, u32) {
        (self.capacity, self.dropped_bits)
    }

    /// Adds buckets that were counted elsewhere, each as its lowest key, its highest key and its count. They must
    /// ignore no more bits than they had to.
    pub fn absorb(&mut self, dropped_bits: u32, buckets: impl Iterator<Item = (u64, u64, u64)>) {
        let bucket = |(low, high, count)| Bucket { key: low, count: if low == high { count } else { count | MIXED } };
        let mut other = Self { dropped_bits, ..Self::new(self.capacity) };
        other.add(buckets.filter(|bucket| bucket.2 > 0).map(bucket));
        *self = std::mem::replace(self, Self::new(0)).merge(other);
    }

    pub fn merge(mut self, mut other: Self) -> Self {
        if other.dropped_bits > self.dropped_bits {
            std::mem::swap(&mut self, &mut other);
        }
        self.extend(&other.early.iter().map(|&key| value(key)).collect::<Vec<_>>());
        if !other.slots.is_empty() {
            self.add(other.settled().slots.into_iter().filter(|bucket| bucket.count > 0));
        }
        self
    }

    fn add(&mut self, mut buckets: impl Iterator<Item = Bucket>) {
        while !self.add_while_there_is_room(&mut buckets, self.slots.len() * 5 / 8) {
            // The first coarsening drops dozens of bits, and sorts to find how many. Later ones need just one more.
            let kept = if self.dropped_bits == 0 || self.slots.is_empty() {
                self.coarsened()
            } else {
                self.dropped_bits += 1;
                self.take_buckets()
            };
            self.slots.resize(2 * self.capacity, Bucket::default());
            self.add_while_there_is_room(&mut kept.into_iter(), usize::MAX);
            self.open_counters();
        }
    }

    /// Returns whether all were added.
    #[inline]
    fn add_while_there_is_room(&mut self, buckets: &mut impl Iterator<Item = Bucket>, room: usize) -> bool {
        let (slots, dropped) = (&mut self.slots[..], self.dropped_bits);
        if self.occupied >= room {
            return false;
        }
        let (mask, unused_bits) = (slots.len() - 1, 64 - slots.len().ilog2());
        for bucket in buckets {
            // Multiplying by the golden ratio spreads consecutive buckets with hardly a collision.
            let mut at = ((bucket.key >> dropped).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> unused_bits) as usize;
            while (slots[at].key ^ bucket.key) >> dropped != 0 && slots[at].count != 0 {
                at = (at + 1) & mask;
            }
            if slots[at].count != 0 {
                slots[at].absorb(bucket);
                if slots[at].count & MIXED != 0 && !self.counters.is_empty() {
                    self.counters.open(value(bucket.key));
                }
                continue;
            }
            slots[at] = bucket;
            self.occupied += 1;
            if self.occupied >= room {
                return false;
            }
        }
        true
    }

    fn take_buckets(&mut self) -> Vec<Bucket> {
        self.settle();
        self.occupied = 0;
        self.slots.drain(..).filter(|bucket| bucket.count > 0).collect()
    }

    /// Takes the buckets out in order, having dropped just enough bits to fit the capacity.
    fn coarsened(&mut self) -> Vec<Bucket> {
        let (mut early, mut buckets) = (std::mem::take(&mut self.early), self.take_buckets());
        // One of the two is empty.
        early.sort_unstable();
        buckets.sort_unstable_by_key(|bucket| bucket.key);
        let sorted = || early.iter().map(|&key| Bucket { key, count: 1 }).chain(buckets.iter().copied());
        let mut joined_by_dropping = [0; 65];
        sorted()
            .zip(sorted().skip(1))
            .for_each(|(a, b)| joined_by_dropping[64 - (a.key ^ b.key).leading_zeros() as usize] += 1);
        let mut count = early.len() + buckets.len() - joined_by_dropping[0];
        while count > self.capacity {
            self.dropped_bits += 1;
            count -= joined_by_dropping[self.dropped_bits as usize];
        }
        let mut joined: Vec<Bucket> = Vec::with_capacity(count);
        sorted().for_each(|bucket| match joined.last_mut() {
            Some(last) if (last.key ^ bucket.key) >> self.dropped_bits == 0 => last.absorb(bucket),
            _ => joined.push(bucket),
        });
        joined
    }

    /// `min` and `max` are those of the values counted.
    pub fn quantiles(mut self, (min, max): (f64, f64)) -> Quantiles {
        let buckets = self.coarsened();
        let running = |total: &mut u64, bucket: &Bucket| {
            *total += bucket.count & !MIXED;
            Some(*total)
        };
        let ends: Vec<u64> = buckets.iter().scan(0, running).collect();
        let dropped = (1 << self.dropped_bits) - 1;
        Quantiles::from_ranks(ends.last().copied().unwrap_or(0), |rank| {
            let index = ends.partition_point(|&end| end <= rank);
            let Bucket { key, count } = buckets[index];
            if count & MIXED == 0 {
                return (value(key), 0.0);
            }
            let (low, high) = (value(key & !dropped).max(min), value(key | dropped).min(max));
            let from_top = ((ends[index] - rank) as f64 - 0.5) / (count & !MIXED) as f64;
            (between(low, high, 1.0 - from_top), high - low)
        })
    }
}
