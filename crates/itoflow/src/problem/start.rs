//! Starting values that the caller gives in place of the model's.

use std::sync::Arc;

use itoflow_graph::unknown_name_help;
use ndarray::{ArrayBase, ArrayView2, Ix2, ViewRepr};
use rustc_hash::FxHashMap;

use super::model::Model;
use super::rows::Rows;
use crate::{Error, Real, Result, require};

/// `ArrayView2` with its element type spelled out, which lets a simulation's lifetime shrink.
pub(crate) type Matrix<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;

/// As the caller gave them.
#[derive(Clone)]
pub(crate) struct StartValues<'a, T> {
    pub values: Matrix<'a, T>,
    /// The state of each column, or `None` for all states in order.
    pub names: Option<Vec<String>>,
}

/// A table of either precision, so that a plan need not know which.
trait Columns: Send + Sync {
    fn rows(&self) -> usize;
    fn gather(&self, column: usize, rows: &[usize], out: &mut [f64]);
}

impl<T: Real> Columns for ArrayView2<'_, T> {
    fn rows(&self) -> usize {
        self.nrows()
    }

    fn gather(&self, column: usize, rows: &[usize], out: &mut [f64]) {
        let values = self.column(column);
        for (cell, &row) in out.iter_mut().zip(rows) {
            *cell = values[row].widen();
        }
    }
}

/// Finite values, with one row for each path or one for all.
#[derive(Clone)]
pub(crate) struct GivenStart<'a> {
    values: Arc<dyn Columns + 'a>,
    /// The state of each column.
    pub states: Vec<usize>,
}

impl<'a> GivenStart<'a> {
    pub(super) fn new<T: Real>(start: &StartValues<'a, T>, model: &Model) -> Result<Self> {
        let known = model.state_names();
        let states = match &start.names {
            Some(names) => positions(names, &known)?,
            None => (0..known.len()).collect(),
        };
        let columns = start.values.ncols();
        let needed = states.len();
        require!(start.values.nrows() > 0, "there are no starting rows", "give one for each path");
        require!(
            columns == needed,
            "the starting values have {columns} columns for {needed} states",
            "give one row for each path and one column for each state"
        );
        if let Some(((row, column), value)) = crate::base::numbers::first_not_finite(start.values) {
            let message = format!("path {row} would start with {} = {value}", known[states[column]]);
            return Err(Error::input(message, "give finite starting values"));
        }
        Ok(Self { values: Arc::new(start.values), states })
    }

    pub fn rows(&self) -> usize {
        self.values.rows()
    }

    /// The row that each of some paths takes. Every group starts alike.
    pub fn rows_of(&self, rows: Rows, paths: &[u64]) -> impl Iterator<Item = usize> {
        let last = self.rows() - 1;
        paths.iter().map(move |&path| (rows.source(path) as usize).min(last))
    }

    /// One column's values in some rows.
    pub fn gather(&self, column: usize, rows: &[usize], out: &mut [f64]) {
        self.values.gather(column, rows, out);
    }
}

fn positions(names: &[String], known: &[&str]) -> Result<Vec<usize>> {
    let mut unused: FxHashMap<&str, usize> = known.iter().copied().zip(0..).collect();
    let refusal = |name: &str| {
        if known.contains(&name) {
            Error::input(format!("`{name}` is given two starts"), "remove one column")
        } else {
            Error::input(format!("the model has no state `{name}`"), unknown_name_help(name, "states", known))
        }
    };
    names.iter().map(|name| unused.remove(name.as_str()).ok_or_else(|| refusal(name))).collect()
}
