//! The memory of a block of paths, which one thread reuses from block to block.

use std::ops::Range;

use itoflow_kernel::{Row, TILE, Tick, Workspace};
use ndarray::{Array2, ArrayView2};

use super::noise::NoiseWindow;
use crate::plan::Plan;
use crate::{Real, Result};

/// As many paths as one kernel call takes.
pub(super) struct Tile<T> {
    /// The states, then the observables.
    pub values: Vec<Row<T>>,
    pub parameters: Vec<Row<T>>,
    pub noise: NoiseWindow<T>,
}

pub(crate) struct Block<T> {
    pub rows: Range<u64>,
    /// How many steps have been taken.
    pub step: u64,
    /// Each row's number within its group, which chooses its noise.
    pub(super) paths: Vec<u64>,
    pub(super) tiles: Vec<Tile<T>>,
    pub(super) states: usize,
    pub(super) workspace: Workspace<T>,
    pub(super) draws: Vec<Row<T>>,
    pub(super) ticks: Vec<Tick>,
    pub(super) instant_table: Vec<T>,
    pub(super) step_table: Vec<T>,
    pub(super) step_table_start: Option<u64>,
}

impl<T> Default for Block<T> {
    fn default() -> Self {
        Self {
            rows: 0..0,
            step: 0,
            paths: Vec::new(),
            tiles: Vec::new(),
            states: 0,
            workspace: Workspace::default(),
            draws: Vec::new(),
            ticks: Vec::new(),
            instant_table: Vec::new(),
            step_table: Vec::new(),
            step_table_start: None,
        }
    }
}

/// Unused lanes repeat the first, so that they cannot hold something slow such as a subnormal.
fn fill<T: Copy>(row: &mut Row<T>, lanes: usize, value: impl Fn(usize) -> T) {
    row[..lanes].iter_mut().enumerate().for_each(|(lane, cell)| *cell = value(lane));
    row[lanes..].fill(value(0));
}

impl<T: Real> Block<T> {
    pub fn len(&self) -> usize {
        self.paths.len()
    }

    /// Takes on these rows, with what the caller gave for them.
    pub(super) fn load(&mut self, plan: &Plan<T>, rows: Range<u64>) {
        self.paths.clear();
        let mut row = rows.start;
        while row < rows.end {
            let first = row % plan.paths;
            let count = (plan.paths - first).min(rows.end - row);
            self.paths.extend(first..first + count);
            row += count;
        }
        self.tiles.resize_with(self.paths.len().div_ceil(TILE), || Tile {
            values: vec![Row::default(); plan.quantities()],
            parameters: vec![Row::default(); plan.varied.len()],
            noise: NoiseWindow::default(),
        });
        for (index, (tile, paths)) in self.tiles.iter_mut().zip(self.paths.chunks(TILE)).enumerate() {
            tile.noise.clear();
            let first_row = rows.start + (index * TILE) as u64;
            for (row, varied) in tile.parameters.iter_mut().zip(&plan.varied) {
                fill(row, paths.len(), |lane| T::narrow(varied.at(first_row + lane as u64)));
            }
            if let Some((values, states)) = &plan.start {
                for (column, &state) in values.columns().into_iter().zip(states) {
                    fill(&mut tile.values[state], paths.len(), |lane| {
                        column[(paths[lane] as usize).min(column.len() - 1)]
                    });
                }
            }
        }
        (self.rows, self.step, self.states) = (rows, 0, plan.states());
    }

    /// Records that the block has reached this step.
    pub(super) fn count_steps(&mut self, plan: &Plan<T>, step: u64) -> Result<()> {
        let work = (step - self.step) * self.len() as u64;
        self.step = step;
        plan.progress().advance(work)
    }

    /// One state or observable, for each path in turn, in slices.
    pub fn quantity(&self, index: usize) -> impl Iterator<Item = &[T]> {
        self.tiles.iter().zip(self.paths.chunks(TILE)).map(move |(tile, paths)| &tile.values[index][..paths.len()])
    }

    /// Writes some of the quantities into `out`, path by path.
    pub fn copy_out(&self, quantities: Range<usize>, out: &mut [T]) {
        let width = quantities.len();
        for (tile, out) in self.tiles.iter().zip(out.chunks_mut(TILE * width.max(1))) {
            for (column, row) in tile.values[quantities.clone()].iter().enumerate() {
                out[column..].iter_mut().step_by(width).zip(row.iter()).for_each(|(cell, &value)| *cell = value);
            }
        }
    }

    pub fn states(&self) -> Array2<T> {
        let mut states = Array2::zeros((self.len(), self.states));
        states.as_slice_mut().into_iter().for_each(|out| self.copy_out(0..self.states, out));
        states
    }

    pub(super) fn set_states(&mut self, states: ArrayView2<T>) {
        for (tile, states) in self.tiles.iter_mut().zip(states.axis_chunks_iter(ndarray::Axis(0), TILE)) {
            for (row, column) in tile.values.iter_mut().zip(states.columns()) {
                fill(row, column.len(), |lane| column[lane]);
            }
        }
    }

    /// For a time that is not saved, at which only the states can fail.
    pub fn forget_observables(&mut self) {
        self.tiles.iter_mut().for_each(|tile| tile.values[self.states..].fill(Row::default()));
    }

    /// Calls `on_failure` with the position of each path that has a value that is not finite, and makes that value
    /// the one standard NaN. If it is a state, so are all the path's values.
    pub fn mark_failures(&mut self, mut on_failure: impl FnMut(usize)) {
        for (index, (tile, paths)) in self.tiles.iter_mut().zip(self.paths.chunks(TILE)).enumerate() {
            if tile
                .values
                .iter()
                .all(|row| row[..paths.len()].iter().fold(true, |all, &x| all & (x * T::zero()).is_zero()))
            {
                continue;
            }
            for lane in 0..paths.len() {
                let Some(first) = tile.values.iter().position(|row| !row[lane].is_finite()) else { continue };
                on_failure(index * TILE + lane);
                let spoiled = tile.values.iter_mut().filter(|row| first < self.states || !row[lane].is_finite());
                spoiled.for_each(|row| row[lane] = T::nan());
            }
        }
    }
}
