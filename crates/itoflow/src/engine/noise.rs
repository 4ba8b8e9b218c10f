//! Which random numbers belong to which step.
//!
//! With `m` noises, step `k` takes normals `k m` to `k m + m - 1` of its path's stream, so no draw is wasted. They are
//! made a few steps ahead, into a window that stays in the first-level cache.

use std::ops::Range;

use itoflow_kernel::{DRAWS_PER_BLOCK, Random, Row, Streams, Workspace};

use crate::plan::Plan;
use crate::{Real, Stream};

const WINDOW_BYTES: usize = 16 << 10;

pub(super) struct NoiseWindow<T> {
    rows: Vec<Row<T>>,
    steps: Range<u64>,
    streams: Option<Streams<T>>,
}

impl<T> Default for NoiseWindow<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), steps: 0..0, streams: None }
    }
}

impl<T: Real> NoiseWindow<T> {
    pub fn clear(&mut self) {
        (self.steps, self.streams) = (0..0, None);
    }

    /// The standard normals of the steps from `step` on, and how many steps they are for (at least one).
    pub fn from(
        &mut self,
        step: u64,
        normals: Option<&Random<T>>,
        plan: &Plan<T>,
        paths: &[u64],
        workspace: &mut Workspace<T>,
    ) -> (u64, &[Row<T>]) {
        let Some(normals) = normals.filter(|_| plan.noises > 0) else { return (u64::MAX, &[]) };
        let (noises, per_block) = (plan.noises as u64, DRAWS_PER_BLOCK as u64);
        if !self.steps.contains(&step) {
            let fitting = (WINDOW_BYTES / size_of::<Row<T>>()) as u64 / noises;
            let steps = if fitting >= per_block { fitting / per_block * per_block } else { fitting.max(1) };
            self.steps = step..plan.grid.steps().min(step + steps);
            let blocks = step * noises / per_block..(self.steps.end * noises).div_ceil(per_block);
            self.rows.resize(((blocks.end - blocks.start) * per_block) as usize, Row::default());
            let streams = self.streams.get_or_insert_with(|| Streams::new(plan.seed, Stream::BROWNIAN.0, paths));
            normals.fill(streams, blocks.start as u32, &mut self.rows, workspace);
        }
        let first_draw = self.steps.start * noises / per_block * per_block;
        (self.steps.end - step, &self.rows[(step * noises - first_draw) as usize..])
    }
}
