//! Makes a tile's random numbers a few steps ahead, into a window that stays in the first-level cache.

use std::ops::Range;

use itoflow_kernel::{DRAWS_PER_BLOCK, Random, Row, Streams, Workspace};

use crate::Real;
use crate::compile::draws::{Draw, DrawSet, Draws};
use crate::plan::Plan;

const WINDOW_BYTES: usize = 16 << 10;

/// The random numbers of a run's steps.
pub(super) struct NoiseSource<'a, T: Real> {
    pub draws: &'a Draws,
    generator: &'a Random<T>,
    seed: u64,
    steps: u64,
    /// Each step's Brownian path is made of so many equal parts.
    parts: usize,
    looks_ahead: bool,
}

impl<'a, T: Real> NoiseSource<'a, T> {
    pub fn new(plan: &Plan, draws: &'a Draws, generator: &'a Random<T>) -> Self {
        Self {
            draws,
            generator,
            seed: plan.seed,
            steps: plan.timeline.steps(),
            parts: plan.refinement as usize,
            looks_ahead: true,
        }
    }

    /// For a window that is used for one step only.
    pub fn without_lookahead(self) -> Self {
        Self { looks_ahead: false, ..self }
    }

    /// How many numbers of its stream a set takes for each step.
    fn taken(&self, set: &DrawSet) -> usize {
        set.rows.len() * if set.draw.is_brownian() { self.parts } else { 1 }
    }

    /// Whether one stream's numbers serve as they are.
    fn is_plain(&self) -> bool {
        self.parts == 1 && self.draws.sets().len() == 1
    }

    /// The steps to make at once for so many paths, from the first of those that are wanted.
    fn window(&self, wanted: Range<u64>, paths: usize) -> Range<u64> {
        if !self.looks_ahead {
            return wanted;
        }
        // A few paths touch only the start of each row.
        let bytes = if size_of::<T>() * paths <= 32 { 8 * WINDOW_BYTES } else { WINDOW_BYTES };
        let needed = (wanted.end - wanted.start).min(1 << 20).next_multiple_of(DRAWS_PER_BLOCK as u64) as usize;
        let fitting = (bytes / size_of::<Row<T>>() / (self.draws.total() * self.parts)).min(needed);
        let steps =
            if fitting >= DRAWS_PER_BLOCK { fitting / DRAWS_PER_BLOCK * DRAWS_PER_BLOCK } else { fitting.max(1) };
        wanted.start..self.steps.min(wanted.start + steps as u64)
    }
}

/// Some consecutive numbers of one stream.
struct Buffer<T> {
    rows: Vec<Row<T>>,
    /// How many rows come before the first that was asked for.
    skipped: usize,
    streams: Box<Streams<T>>,
}

impl<T: Real> Buffer<T> {
    fn fill(&mut self, generator: &Random<T>, numbers: Range<u64>, workspace: &mut Workspace<T>) {
        self.skipped = (numbers.start % DRAWS_PER_BLOCK as u64) as usize;
        let count = self.skipped + (numbers.end - numbers.start) as usize;
        // The generator can make half a block.
        let count = if count <= 2 { 2 } else { count.next_multiple_of(DRAWS_PER_BLOCK) };
        self.rows.resize(self.rows.len().max(count), Row::default());
        let first_block = (numbers.start / DRAWS_PER_BLOCK as u64) as u32;
        generator.fill(&self.streams, first_block, &mut self.rows[..count], workspace);
    }

    fn numbers(&self) -> &[Row<T>] {
        &self.rows[self.skipped..]
    }
}

/// The draws of some steps, one group of rows for each.
pub(super) struct StepNoise<'a, T> {
    pub rows: &'a [Row<T>],
    /// The step after the last of them.
    pub end: u64,
}

pub(super) struct NoiseWindow<T> {
    /// One for each set of draws, once any has been wanted.
    buffers: Vec<Buffer<T>>,
    /// Whether their streams are still those of the tile's earlier paths.
    is_stale: bool,
    /// All of them step by step, unless one serves as it is.
    composed: Vec<Row<T>>,
    steps: Range<u64>,
}

impl<T> Default for NoiseWindow<T> {
    fn default() -> Self {
        Self { buffers: Vec::new(), is_stale: false, composed: Vec::new(), steps: 0..0 }
    }
}

impl<T: Real> NoiseWindow<T> {
    /// For other paths.
    pub fn clear(&mut self) {
        self.steps = 0..0;
        self.is_stale = true;
    }

    /// The draws of at least the first of the `wanted` steps.
    pub fn from(
        &mut self,
        source: &NoiseSource<T>,
        wanted: Range<u64>,
        paths: &[u64],
        workspace: &mut Workspace<T>,
    ) -> StepNoise<'_, T> {
        let step = wanted.start;
        if !self.steps.contains(&step) {
            self.steps = source.window(wanted, paths.len());
            self.refill(source, paths, workspace);
        }
        let rows = if source.is_plain() { self.buffers[0].numbers() } else { &self.composed };
        StepNoise { rows: &rows[(step - self.steps.start) as usize * source.draws.total()..], end: self.steps.end }
    }

    fn refill(&mut self, source: &NoiseSource<T>, paths: &[u64], workspace: &mut Workspace<T>) {
        if std::mem::take(&mut self.is_stale) {
            self.buffers.iter_mut().for_each(|buffer| buffer.streams.move_to(paths));
        }
        for set in &source.draws.sets()[self.buffers.len()..] {
            let streams = Box::new(Streams::new(source.seed, set.draw.stream().0, paths));
            self.buffers.push(Buffer { rows: Vec::new(), skipped: 0, streams });
        }
        for (buffer, set) in self.buffers.iter_mut().zip(source.draws.sets()) {
            let each = source.taken(set) as u64;
            buffer.fill(source.generator, self.steps.start * each..self.steps.end * each, workspace);
        }
        if !source.is_plain() {
            self.compose(source);
        }
    }

    fn compose(&mut self, source: &NoiseSource<T>) {
        self.composed.clear();
        for step in 0..(self.steps.end - self.steps.start) as usize {
            let mut increments: &[Row<T>] = &[];
            for (buffer, set) in self.buffers.iter().zip(source.draws.sets()) {
                let taken = &buffer.numbers()[step * source.taken(set)..][..source.taken(set)];
                let count = set.rows.len();
                match set.draw {
                    _ if taken.len() == count => self.composed.extend(taken),
                    Draw::Areas => self.composed.extend((0..count).map(|j| joined_area(increments, taken, j, count))),
                    _ => {
                        increments = taken;
                        self.composed.extend((0..count).map(|j| joined_increment(taken, j, count)));
                    }
                }
            }
        }
    }
}

fn add<T: Real>(sum: &mut Row<T>, weight: f64, row: &Row<T>) {
    for (sum, &z) in sum.iter_mut().zip(row.iter()) {
        *sum += T::narrow(weight) * z;
    }
}

/// The standardised increment of one of so many noises over a step, from those of its equal parts.
fn joined_increment<T: Real>(increments: &[Row<T>], noise: usize, noises: usize) -> Row<T> {
    let weight = ((increments.len() / noises) as f64).sqrt().recip();
    let mut sum = Row::default();
    for part in increments.chunks(noises) {
        add(&mut sum, weight, &part[noise]);
    }
    sum
}

/// Likewise its area, to which early increments add and from which late ones take away.
fn joined_area<T: Real>(increments: &[Row<T>], areas: &[Row<T>], noise: usize, noises: usize) -> Row<T> {
    let parts = (areas.len() / noises) as f64;
    let weight = parts.sqrt().recip() / parts;
    let mut sum = Row::default();
    for (part, (increments, areas)) in increments.chunks(noises).zip(areas.chunks(noises)).enumerate() {
        let lead = (parts - 1.0) / 2.0 - part as f64;
        add(&mut sum, weight, &areas[noise]);
        add(&mut sum, weight * 12f64.sqrt() * lead, &increments[noise]);
    }
    sum
}

/// One step's draws as arrays with a row for each path, which are filled tile by tile.
pub(super) struct NoiseArrays<T>(pub Vec<ndarray::Array2<T>>);

impl<T: Real> NoiseArrays<T> {
    pub fn new(draws: &Draws, paths: usize) -> Self {
        Self(draws.sets().iter().map(|set| ndarray::Array2::zeros((paths, set.rows.len()))).collect())
    }

    pub fn put(&mut self, paths: Range<usize>, noise: &StepNoise<T>) {
        let columns = self.0.iter_mut().flat_map(|array| array.columns_mut());
        for (mut column, row) in columns.zip(noise.rows) {
            column.slice_mut(ndarray::s![paths.clone()]).assign(&ndarray::aview1(&row[..paths.len()]));
        }
    }
}
