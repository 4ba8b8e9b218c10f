//! Which random numbers belong to which step.
//!
//! With `m` noises, step `k` takes normals `k m` to `k m + m - 1` of its path's stream, so no draw is wasted. They are
//! made a few steps ahead, into a window that stays in the first-level cache. Whatever else a step needs comes from
//! other streams, so all methods follow the same Brownian path, with or without barriers.

use std::ops::Range;

use itoflow_kernel::{DRAWS_PER_BLOCK, Random, Row, Streams, Workspace};

use crate::plan::Plan;
use crate::{Real, Stream};

const WINDOW_BYTES: usize = 16 << 10;

/// The normals of one step, in order: the increments, the areas if the method wants them, and two for each barrier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Draws {
    pub noises: usize,
    pub has_areas: bool,
    pub barriers: usize,
}

impl Draws {
    pub fn for_method(self) -> usize {
        self.noises * (1 + usize::from(self.has_areas))
    }

    pub fn per_step(self) -> usize {
        self.for_method() + 2 * self.barriers
    }
}

/// Some consecutive normals of one stream.
struct Source<T> {
    rows: Vec<Row<T>>,
    streams: Option<Box<Streams<T>>>,
    /// Whether the streams are still those of the tile's earlier paths.
    is_stale: bool,
    /// How many rows come before the first that was asked for.
    skipped: usize,
}

pub(super) struct NoiseWindow<T> {
    /// The increments, the areas and the barriers' draws.
    sources: [Source<T>; 3],
    /// All of them step by step, unless the increments serve as they are.
    composed: Vec<Row<T>>,
    steps: Range<u64>,
}

impl<T> Default for NoiseWindow<T> {
    fn default() -> Self {
        let sources = std::array::from_fn(|_| Source { rows: Vec::new(), streams: None, is_stale: false, skipped: 0 });
        Self { sources, composed: Vec::new(), steps: 0..0 }
    }
}

impl<T: Real> NoiseWindow<T> {
    pub fn clear(&mut self) {
        self.steps = 0..0;
        self.sources.iter_mut().for_each(|source| source.is_stale = true);
    }

    /// The standard normals of the first of the `wanted` steps, and how many steps they are for (at least one).
    pub fn from(
        &mut self,
        wanted: Range<u64>,
        normals: Option<&Random<T>>,
        plan: &Plan<T>,
        paths: &[u64],
        workspace: &mut Workspace<T>,
    ) -> (u64, &[Row<T>]) {
        let (step, draws, parts) = (wanted.start, plan.draws, plan.refinement as usize);
        let Some(normals) = normals.filter(|_| draws.noises > 0) else { return (u64::MAX, &[]) };
        let is_plain = parts == 1 && draws.per_step() == draws.noises;
        if !self.steps.contains(&step) {
            // A few paths touch only the start of each row.
            let bytes = if size_of::<T>() * paths.len() <= 32 { 8 * WINDOW_BYTES } else { WINDOW_BYTES };
            let needed = (wanted.end - step).min(1 << 20).next_multiple_of(DRAWS_PER_BLOCK as u64) as usize;
            let fitting = (bytes / size_of::<Row<T>>() / (draws.per_step() * parts)).min(needed);
            let steps =
                if fitting >= DRAWS_PER_BLOCK { fitting / DRAWS_PER_BLOCK * DRAWS_PER_BLOCK } else { fitting.max(1) };
            self.steps = step..plan.grid.steps().min(step + steps as u64);
            let each = [draws.noises * parts, (draws.for_method() - draws.noises) * parts, 2 * draws.barriers];
            let all = self.sources.iter_mut().zip([Stream::BROWNIAN, Stream::AREAS, Stream::BARRIERS]).zip(each);
            for ((source, stream), each) in all.filter(|source| source.1 > 0) {
                let [first, end] = [step, self.steps.end].map(|step| step * each as u64);
                source.skipped = (first % DRAWS_PER_BLOCK as u64) as usize;
                let count = source.skipped + (end - first) as usize;
                let count = if count <= 2 { 2 } else { count.next_multiple_of(DRAWS_PER_BLOCK) };
                source.rows.resize(source.rows.len().max(count), Row::default());
                let streams = source.streams.get_or_insert_with(|| Box::new(Streams::new(plan.seed, stream.0, paths)));
                if std::mem::take(&mut source.is_stale) {
                    streams.move_to(paths);
                }
                normals.fill(streams, (first / DRAWS_PER_BLOCK as u64) as u32, &mut source.rows[..count], workspace);
            }
            if !is_plain {
                self.compose(draws, parts);
            }
        }
        let rows = if is_plain { &self.sources[0].rows[self.sources[0].skipped..] } else { &self.composed };
        (self.steps.end - step, &rows[(step - self.steps.start) as usize * draws.per_step()..])
    }

    /// A step that is made of several equal parts gets the increment and the area of the path through those parts.
    fn compose(&mut self, draws: Draws, parts: usize) {
        let [increments, areas, others] = self.sources.each_ref().map(|source| &source.rows[source.skipped..]);
        let add = |sum: &mut Row<T>, weight: f64, row: &Row<T>| {
            sum.iter_mut().zip(row.iter()).for_each(|(sum, &z)| *sum += T::narrow(weight) * z)
        };
        let (noises, count, weight) = (draws.noises, parts as f64, (parts as f64).sqrt().recip());
        self.composed.clear();
        for step in 0..(self.steps.end - self.steps.start) as usize {
            if parts == 1 {
                self.composed.extend(&increments[step * noises..][..noises]);
                self.composed.extend(areas.iter().skip(step * noises).take(draws.for_method() - noises));
            } else {
                let first = self.composed.len();
                self.composed.resize(first + draws.for_method(), Row::default());
                for (part, j) in (0..parts).flat_map(|part| (0..noises).map(move |j| (part, j))) {
                    let fine = (step * parts + part) * noises + j;
                    add(&mut self.composed[first + j], weight, &increments[fine]);
                    if draws.has_areas {
                        let (area, lead) = (&mut self.composed[first + noises + j], (count - 1.0) / 2.0 - part as f64);
                        add(area, weight / count, &areas[fine]);
                        add(area, weight / count * 12f64.sqrt() * lead, &increments[fine]);
                    }
                }
            }
            self.composed.extend(&others[step * 2 * draws.barriers..][..2 * draws.barriers]);
        }
    }
}
