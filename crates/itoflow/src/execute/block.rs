//! The values of a block of paths on the host, in tiles. One thread reuses the memory from block to block.

use std::ops::Range;
use std::sync::Arc;

use itoflow_kernel::{Row, TILE};
use ndarray::{Array2, ArrayView2, Axis};

use super::noise::NoiseWindow;
use super::tally::Checked;
use crate::compile::layout::{Layout, Slot};
use crate::problem::Problem;
use crate::{Outcome, Real};

/// As many paths as one kernel call takes.
pub(super) struct Tile<T> {
    /// As the [`Layout`] says.
    pub values: Vec<Row<T>>,
    pub parameters: Vec<Row<T>>,
    pub noise: NoiseWindow<T>,
}

impl<T: Real> Tile<T> {
    pub fn new(layout: &Layout, problem: &Problem) -> Self {
        Self {
            values: vec![Row::default(); layout.rows()],
            parameters: vec![Row::default(); problem.parameters.varied.len()],
            noise: NoiseWindow::default(),
        }
    }

    /// Takes on some paths, from this row on, with what the caller gave for them.
    fn load(&mut self, problem: &Problem, first_row: u64, paths: &[u64]) {
        self.noise.clear();
        for (row, varied) in self.parameters.iter_mut().zip(&problem.parameters.varied) {
            fill(row, paths.len(), |lane| T::narrow(problem.value_of(varied, first_row + lane as u64)));
        }
        let Some(start) = &problem.start else { return };
        let mut sources = [0; TILE];
        for (source, row) in sources.iter_mut().zip(start.rows_of(problem.rows, paths)) {
            *source = row;
        }
        let mut values = [0.0; TILE];
        for (column, &state) in start.states.iter().enumerate() {
            start.gather(column, &sources[..paths.len()], &mut values);
            fill(&mut self.values[state], paths.len(), |lane| T::narrow(values[lane]));
        }
    }
}

/// Unused lanes repeat the first, so that they cannot hold something slow such as a subnormal.
fn fill<T: Copy>(row: &mut Row<T>, lanes: usize, value: impl Fn(usize) -> T) {
    for (lane, cell) in row[..lanes].iter_mut().enumerate() {
        *cell = value(lane);
    }
    row[lanes..].fill(value(0));
}

pub(crate) struct Block<T> {
    pub rows: Range<u64>,
    /// The point of the grid at which the paths are.
    pub step: u64,
    /// Each row's number within its group, which chooses its noise.
    pub(super) paths: Vec<u64>,
    pub(super) tiles: Vec<Tile<T>>,
    pub(super) layout: Arc<Layout>,
}

impl<T: Real> Block<T> {
    pub(super) fn empty(layout: Arc<Layout>) -> Self {
        Self { rows: 0..0, step: 0, paths: Vec::new(), tiles: Vec::new(), layout }
    }

    pub fn len(&self) -> usize {
        self.paths.len()
    }

    /// Takes on these rows, with what the caller gave for them.
    pub(super) fn load(&mut self, problem: &Problem, rows: Range<u64>) {
        self.paths.clear();
        let mut row = rows.start;
        while row < rows.end {
            let first = row % problem.rows.paths;
            let count = (problem.rows.paths - first).min(rows.end - row);
            self.paths.extend(first..first + count);
            row += count;
        }
        self.tiles.resize_with(self.paths.len().div_ceil(TILE), || Tile::new(&self.layout, problem));
        let first_rows = rows.clone().step_by(TILE);
        for ((tile, paths), first_row) in self.tiles.iter_mut().zip(self.paths.chunks(TILE)).zip(first_rows) {
            tile.load(problem, first_row, paths);
        }
        self.rows = rows;
        self.step = 0;
    }

    /// Each tile, with the numbers of its paths.
    pub(super) fn tiles_mut(&mut self) -> impl Iterator<Item = (&mut Tile<T>, &[u64])> {
        self.tiles.iter_mut().zip(self.paths.chunks(TILE))
    }

    /// One state or observable, for each path in turn, in slices.
    pub fn quantity(&self, index: usize) -> impl Iterator<Item = &[T]> {
        self.row(self.layout.row_of(index))
    }

    fn row(&self, row: usize) -> impl Iterator<Item = &[T]> {
        self.tiles.iter().zip(self.paths.chunks(TILE)).map(move |(tile, paths)| &tile.values[row][..paths.len()])
    }

    /// A part that has one number for each path.
    pub(super) fn numbers(&self, slot: Slot) -> Vec<f64> {
        self.row(slot.row).flatten().map(|value| value.widen()).collect()
    }

    /// How each path has ended, leaving aside values that are not finite. Empty if none can end early.
    pub(super) fn outcomes(&self) -> Vec<Outcome> {
        if let Some(walker) = &self.layout.path.walker {
            return self.numbers(walker.outcome).into_iter().map(Outcome::from_number).collect();
        }
        let times = self.layout.path.passage.map_or(Vec::new(), |passage| self.numbers(passage.time));
        times.into_iter().map(|time| if time.is_finite() { Outcome::Stopped } else { Outcome::Finished }).collect()
    }

    /// Writes some of the states, or some of the observables, into `out`, path by path.
    pub fn copy_out(&self, quantities: Range<usize>, out: &mut [T]) {
        let width = quantities.len();
        let first_row = self.layout.row_of(quantities.start);
        for (tile, out) in self.tiles.iter().zip(out.chunks_mut(TILE * width.max(1))) {
            let rows = &tile.values[first_row..][..width];
            if let [row] = rows {
                out.copy_from_slice(&row[..out.len()]);
                continue;
            }
            for (column, row) in rows.iter().enumerate() {
                for (path, &value) in out.chunks_exact_mut(width).zip(row.iter()) {
                    path[column] = value;
                }
            }
        }
    }

    /// One row for each path.
    pub fn states(&self) -> Array2<T> {
        let count = self.layout.states().count;
        let mut states = Array2::zeros((self.len(), count));
        self.copy_out(0..count, states.as_slice_mut().unwrap_or_default());
        states
    }

    pub(super) fn set_states(&mut self, states: ArrayView2<T>) {
        for (tile, states) in self.tiles.iter_mut().zip(states.axis_chunks_iter(Axis(0), TILE)) {
            for (row, column) in tile.values.iter_mut().zip(states.columns()) {
                fill(row, column.len(), |lane| column[lane]);
            }
        }
    }

    /// Calls `on_failure` with the position of each path that has a value that is not finite, and makes that value
    /// the one standard NaN. If it is a state, so are all the path's values. An observable such as `I/t` may be
    /// undefined at the very start, and that fails no path.
    pub(super) fn mark_failures(&mut self, checked: Checked, mut on_failure: impl FnMut(usize)) {
        let states = self.layout.states().rows();
        let observables = self.layout.checked_observables(checked == Checked::StatesAndObservables).rows();
        let has_begun = self.step > 0;
        let rows = || states.clone().chain(observables.clone());
        for (index, (tile, paths)) in self.tiles_mut().enumerate() {
            // This pass vectorises, which the search does not.
            let is_finite =
                |row: &Row<T>| row[..paths.len()].iter().fold(true, |all, &x| all & (x * T::zero()).is_zero());
            if rows().all(|row| is_finite(&tile.values[row])) {
                continue;
            }
            for lane in 0..paths.len() {
                let Some(first) = rows().find(|&row| !tile.values[row][lane].is_finite()) else { continue };
                if has_begun || states.contains(&first) {
                    on_failure(index * TILE + lane);
                }
                for row in rows() {
                    if states.contains(&first) || !tile.values[row][lane].is_finite() {
                        tile.values[row][lane] = T::nan();
                    }
                }
            }
        }
    }
}
