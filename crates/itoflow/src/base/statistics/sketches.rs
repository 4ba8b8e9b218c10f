//! The quantile sketches of one group.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{LEAF, Moments, Sketch, Summary};
use crate::base::threads;

/// The most buckets in one quantile sketch, the fewest, and about how many all of a group's may have together.
const SKETCH_CAPACITY: usize = 1 << 12;
const SMALLEST_SKETCH: usize = 1 << 9;
const SKETCH_BUDGET: usize = 1 << 19;

/// For each cell (a time and a quantity), a sketch that threads add to. With few cells each thread has its own.
pub(crate) struct Sketches {
    shards: usize,
    sketches: Vec<Mutex<Sketch>>,
}

impl Sketches {
    pub fn capacity(cells: usize) -> usize {
        (SKETCH_BUDGET / cells.max(1)).next_power_of_two().clamp(SMALLEST_SKETCH, SKETCH_CAPACITY)
    }

    /// About the most memory that a group's sketches and partial moments take.
    pub fn bytes(cells: f64, paths: u64) -> f64 {
        if paths <= LEAF { 0.0 } else { cells * (Sketch::bytes(Self::capacity(cells as usize), paths) as f64 + 1000.0) }
    }

    pub fn new(cells: usize) -> Self {
        let capacity = Self::capacity(cells);
        let shards = (SKETCH_BUDGET / (cells.max(1) * capacity)).clamp(1, threads::available());
        Self { shards, sketches: (0..cells * shards).map(|_| Mutex::new(Sketch::new(capacity))).collect() }
    }

    /// The one that this thread adds to.
    pub fn own(&self, cell: usize) -> &Mutex<Sketch> {
        &self.sketches[cell * self.shards + rayon::current_thread_index().unwrap_or(0) % self.shards]
    }

    /// One for each cell.
    pub fn merged(self) -> Vec<Sketch> {
        let shards =
            self.sketches.into_par_iter().map(|shard| shard.into_inner().unwrap_or_else(PoisonError::into_inner));
        shards
            .chunks(self.shards)
            .filter_map(|shards| shards.into_iter().reduce(Sketch::merge).map(Sketch::settled))
            .collect()
    }

    pub fn summaries(self, moments: Vec<Moments>) -> Vec<Summary> {
        let cells = self.merged().into_par_iter().zip(moments);
        cells.map(|(sketch, moments)| moments.summary(sketch.quantiles(moments.range()))).collect()
    }
}
