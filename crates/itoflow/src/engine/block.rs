//! The memory of a block of paths, which one thread reuses from block to block.

use std::ops::Range;

use itoflow_kernel::{Row, TILE, Tick, Workspace};
use ndarray::{ArcArray2, Array2, ArrayView2};

use super::barriers::TIME_ROW;
use super::graphs::Layout;
use super::noise::NoiseWindow;
use crate::arrays::Batch;
use crate::method::adaptive::slot;
use crate::plan::Plan;
use crate::{Outcome, Real, Result};

/// As many paths as one kernel call takes.
pub(super) struct Tile<T> {
    /// As the [`Layout`] says.
    pub values: Vec<Row<T>>,
    pub parameters: Vec<Row<T>>,
    pub noise: NoiseWindow<T>,
}

impl<T: Real> Tile<T> {
    pub fn blank(&self) -> Self {
        Self { values: self.values.clone(), parameters: self.parameters.clone(), noise: NoiseWindow::default() }
    }
}

pub(crate) struct Block<T> {
    pub rows: Range<u64>,
    /// How many steps have been taken.
    pub step: u64,
    /// Each row's number within its group, which chooses its noise.
    pub(super) paths: Vec<u64>,
    pub(super) tiles: Vec<Tile<T>>,
    pub(super) layout: Layout,
    /// Where the stragglers of an adaptive run are gathered.
    pub(super) packed: Option<Tile<T>>,
    /// An opaque field's paths, and the first slots of their walkers.
    pub(super) batch: Option<Batch<ArcArray2<T>>>,
    pub(super) walked: [Vec<f64>; 4],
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
            layout: Layout::default(),
            packed: None,
            batch: None,
            walked: Default::default(),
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
    pub(super) fn load(&mut self, plan: &Plan<T>, layout: Layout, rows: Range<u64>) {
        self.paths.clear();
        let mut row = rows.start;
        while row < rows.end {
            let first = row % plan.paths;
            let count = (plan.paths - first).min(rows.end - row);
            self.paths.extend(first..first + count);
            row += count;
        }
        self.tiles.resize_with(self.paths.len().div_ceil(TILE), || Tile {
            values: vec![Row::default(); layout.observables + plan.quantities() - layout.states],
            parameters: vec![Row::default(); plan.varied.len()],
            noise: NoiseWindow::default(),
        });
        for (index, (tile, paths)) in self.tiles.iter_mut().zip(self.paths.chunks(TILE)).enumerate() {
            tile.noise.clear();
            let first_row = rows.start + (index * TILE) as u64;
            for (row, varied) in tile.parameters.iter_mut().zip(&plan.varied) {
                fill(row, paths.len(), |lane| T::narrow(varied.at(plan.source_row(first_row + lane as u64))));
            }
            if let Some((values, states)) = &plan.start {
                let sources: [usize; TILE] =
                    std::array::from_fn(|lane| plan.start_row(paths[lane.min(paths.len() - 1)], values.nrows()));
                for (column, &state) in values.columns().into_iter().zip(states) {
                    tile.values[state].iter_mut().zip(sources).for_each(|(cell, source)| *cell = column[source]);
                }
            }
        }
        (self.rows, self.step, self.layout, self.batch) = (rows, 0, layout, None);
    }

    /// Records that the block has reached this step.
    pub(super) fn count_steps(&mut self, plan: &Plan<T>, step: u64) -> Result<()> {
        let work = (step - self.step) * self.len() as u64;
        self.step = step;
        plan.progress().advance(work)
    }

    /// One state or observable, for each path in turn, in slices.
    pub fn quantity(&self, index: usize) -> impl Iterator<Item = &[T]> {
        self.row(self.layout.row_of(index))
    }

    fn row(&self, row: usize) -> impl Iterator<Item = &[T]> {
        self.tiles.iter().zip(self.paths.chunks(TILE)).map(move |(tile, paths)| &tile.values[row][..paths.len()])
    }

    /// One of the first slots of each path's walker, or nothing if the steps are fixed.
    pub fn walker_slot(&self, slot: usize) -> Vec<f64> {
        let is_compiled = self.layout.observables > self.layout.walker;
        if is_compiled {
            self.row(self.layout.walker + slot).flatten().map(|value| value.widen()).collect()
        } else {
            self.walked[slot].clone()
        }
    }

    /// How each path has ended, leaving aside values that are not finite. Empty if none can end early.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let walked = self.walker_slot(slot::OUTCOME);
        if !(walked.is_empty() && self.layout.can_stop()) {
            return walked.into_iter().map(Outcome::from_number).collect();
        }
        let times = self.row(self.layout.states + TIME_ROW).flatten();
        times.map(|time| if time.is_finite() { Outcome::Stopped } else { Outcome::Finished }).collect()
    }

    /// Writes some of the quantities into `out`, path by path.
    pub fn copy_out(&self, quantities: Range<usize>, out: &mut [T]) {
        let width = quantities.len();
        for (tile, out) in self.tiles.iter().zip(out.chunks_mut(TILE * width.max(1))) {
            match &tile.values[self.layout.row_of(quantities.start)..][..width] {
                [row] => out.copy_from_slice(&row[..out.len()]),
                rows => {
                    for (column, row) in rows.iter().enumerate() {
                        out.chunks_exact_mut(width).zip(row.iter()).for_each(|(path, &value)| path[column] = value);
                    }
                }
            }
        }
    }

    pub fn states(&self) -> Array2<T> {
        let mut states = Array2::zeros((self.len(), self.layout.states));
        states.as_slice_mut().into_iter().for_each(|out| self.copy_out(0..self.layout.states, out));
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
        self.tiles.iter_mut().for_each(|tile| tile.values[self.layout.observables..].fill(Row::default()));
    }

    /// Calls `on_failure` with the position of each path that has a value that is not finite, and makes that value
    /// the one standard NaN. If it is a state, so are all the path's values.
    pub fn mark_failures(&mut self, mut on_failure: impl FnMut(usize)) {
        let layout = self.layout;
        for (index, (tile, paths)) in self.tiles.iter_mut().zip(self.paths.chunks(TILE)).enumerate() {
            // A path that has not stopped has no stopping time, and that is no failure.
            let end = tile.values.len() - usize::from(layout.can_stop());
            let rows = || (0..layout.states).chain(layout.observables..end);
            let is_finite =
                |row: &Row<T>| row[..paths.len()].iter().fold(true, |all, &x| all & (x * T::zero()).is_zero());
            if rows().all(|row| is_finite(&tile.values[row])) {
                continue;
            }
            for lane in 0..paths.len() {
                let Some(first) = rows().find(|&row| !tile.values[row][lane].is_finite()) else { continue };
                on_failure(index * TILE + lane);
                for row in rows() {
                    if first < layout.states || !tile.values[row][lane].is_finite() {
                        tile.values[row][lane] = T::nan();
                    }
                }
            }
        }
    }
}
