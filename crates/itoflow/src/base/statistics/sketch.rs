//! Quantiles in bounded memory.
//!
//! A sketch counts values by their leading bits, dropping as few trailing bits as keeps the occupied buckets within
//! its capacity. Empty buckets cost nothing, so the resolution goes where the data is: around 1e8 ± 1 as well as over
//! thirty orders of magnitude. The outcome depends only on the values, not on their order.

use super::counters::{CHUNK, Counters};
use super::key::{key, value};
use super::moments::Extremes;
use super::quantiles::{Estimate, Quantiles, between};

/// In units of 2⁻⁶⁴. Multiplying by it spreads consecutive buckets over a hash table with hardly a collision.
pub(crate) const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// How finely a sketch counts so far.
#[derive(Clone, Copy)]
pub(crate) struct Resolution {
    /// The most buckets that it keeps.
    pub capacity: usize,
    /// How many low bits of a key its buckets ignore.
    pub dropped_bits: u32,
}

/// A bucket that was counted elsewhere, with its least and greatest keys.
pub(crate) struct CountedBucket {
    pub lowest: u64,
    pub highest: u64,
    pub count: u64,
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
    fn of_one(key: u64) -> Self {
        Self { key, count: 1 }
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    fn is_mixed(&self) -> bool {
        self.count & MIXED != 0
    }

    /// How many values it holds.
    #[inline]
    fn size(&self) -> u64 {
        self.count & !MIXED
    }

    #[inline]
    fn absorb(&mut self, other: Bucket) {
        let mixed = if self.key == other.key { other.count & MIXED } else { MIXED };
        self.count = (self.count + other.size()) | mixed;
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
        Self {
            early: Vec::new(),
            slots: Vec::new(),
            occupied: 0,
            dropped_bits: 0,
            capacity,
            counters: Counters::default(),
            offered: 0,
        }
    }

    /// The most that it takes for so many values.
    pub fn bytes(capacity: usize, values: u64) -> u64 {
        (41 * capacity as u64).min(values.saturating_mul(16))
    }

    /// Counts the finite values.
    pub fn extend(&mut self, mut values: &[f64]) {
        if self.slots.is_empty() {
            let room = (4 * self.capacity).saturating_sub(self.early.len());
            let (first, rest) = values.split_at(values.len().min(room));
            self.early.reserve(first.len());
            self.early.extend(first.iter().filter(|value| value.is_finite()).map(|&value| key(value)));
            values = rest;
        }
        let mut missed = [0.0; CHUNK];
        for values in values.chunks(CHUNK) {
            let rest = if self.counters.is_empty() { values } else { self.counters.add(values, &mut missed) };
            self.add(rest.iter().filter(|value| value.is_finite()).map(|&value| Bucket::of_one(key(value))));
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
        for bucket in self.slots.iter_mut().filter(|bucket| bucket.is_mixed()) {
            bucket.count += counters.count(value(bucket.key));
        }
        self.offered = 0;
    }

    fn open_counters(&mut self) {
        let mixed = || self.slots.iter().filter(|bucket| bucket.is_mixed()).map(|bucket| value(bucket.key));
        if let Some(largest) = mixed().map(f64::abs).reduce(f64::max) {
            self.counters = Counters::new(largest, self.dropped_bits, self.capacity);
            mixed().for_each(|value| self.counters.open(value));
        }
    }

    pub fn resolution(&self) -> Resolution {
        Resolution { capacity: self.capacity, dropped_bits: self.dropped_bits }
    }

    /// Adds buckets that were counted elsewhere. They must ignore no more bits than they had to.
    pub fn absorb(&mut self, dropped_bits: u32, buckets: impl Iterator<Item = CountedBucket>) {
        let bucket = |CountedBucket { lowest, highest, count }| {
            let mixed = if lowest == highest { 0 } else { MIXED };
            Bucket { key: lowest, count: count | mixed }
        };
        let mut other = Self { dropped_bits, ..Self::new(self.capacity) };
        other.add(buckets.filter(|counted| counted.count > 0).map(bucket));
        *self = std::mem::replace(self, Self::new(0)).merge(other);
    }

    pub fn merge(mut self, mut other: Self) -> Self {
        if other.dropped_bits > self.dropped_bits {
            std::mem::swap(&mut self, &mut other);
        }
        self.extend(&other.early.iter().map(|&key| value(key)).collect::<Vec<_>>());
        if !other.slots.is_empty() {
            self.add(other.settled().slots.into_iter().filter(|bucket| !bucket.is_empty()));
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
        let slots = &mut self.slots[..];
        let dropped = self.dropped_bits;
        if self.occupied >= room {
            return false;
        }
        let mask = slots.len() - 1;
        let unused_bits = 64 - slots.len().ilog2();
        for bucket in buckets {
            let mut at = ((bucket.key >> dropped).wrapping_mul(GOLDEN_RATIO) >> unused_bits) as usize;
            while (slots[at].key ^ bucket.key) >> dropped != 0 && !slots[at].is_empty() {
                at = (at + 1) & mask;
            }
            if !slots[at].is_empty() {
                slots[at].absorb(bucket);
                if slots[at].is_mixed() && !self.counters.is_empty() {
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
        self.slots.drain(..).filter(|bucket| !bucket.is_empty()).collect()
    }

    /// Takes the buckets out in order, having dropped just enough bits to fit the capacity.
    fn coarsened(&mut self) -> Vec<Bucket> {
        // One of the two is empty.
        let mut early = std::mem::take(&mut self.early);
        let mut buckets = self.take_buckets();
        early.sort_unstable();
        buckets.sort_unstable_by_key(|bucket| bucket.key);
        let sorted = || early.iter().copied().map(Bucket::of_one).chain(buckets.iter().copied());
        // How many neighbours become one bucket when just so many bits are dropped.
        let mut joined_by_dropping = [0; 65];
        for (lower, upper) in sorted().zip(sorted().skip(1)) {
            let differing_bits = 64 - (lower.key ^ upper.key).leading_zeros();
            joined_by_dropping[differing_bits as usize] += 1;
        }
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

    /// `extremes` are those of the values counted.
    pub fn quantiles(mut self, extremes: Extremes) -> Quantiles {
        let buckets = self.coarsened();
        let mut total = 0;
        // For each bucket, the first rank after it.
        let mut ends = Vec::with_capacity(buckets.len());
        for bucket in &buckets {
            total += bucket.size();
            ends.push(total);
        }
        let dropped = (1 << self.dropped_bits) - 1;
        Quantiles::from_ranks(total, |rank| {
            let index = ends.partition_point(|&end| end <= rank);
            let bucket = buckets[index];
            if !bucket.is_mixed() {
                return Estimate { value: value(bucket.key), error: 0.0 };
            }
            let low = value(bucket.key & !dropped).max(extremes.min);
            let high = value(bucket.key | dropped).min(extremes.max);
            let from_top = ((ends[index] - rank) as f64 - 0.5) / bucket.size() as f64;
            Estimate { value: between(low, high, 1.0 - from_top), error: high - low }
        })
    }
}
