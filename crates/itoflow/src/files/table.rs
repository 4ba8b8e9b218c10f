//! A table of finite numbers, from delimited text or a `.npy` file.

use std::path::Path;

use ndarray::{Array2, ArrayView2};

use super::{delimited, extension, npy, read_text};
use crate::require;
use crate::{Grid, Real, Result};

/// The largest text table.
const MAX_TEXT_BYTES: u64 = 2 << 30;

#[derive(Clone, Debug)]
pub struct Table {
    /// The header, if there is one.
    pub names: Option<Vec<String>>,
    pub values: Array2<f64>,
    /// Whether the first row is `0, 1, ...` among decimals, as when pandas writes columns that have no names.
    pub(super) first_row_may_be_header: bool,
}

impl Table {
    /// Reads `.npy` by that extension, and anything else as text.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (name, kind) = (path.display(), extension(path));
        require!(
            !["npz", "xlsx", "xls"].contains(&kind.as_str()),
            "{name} is a .{kind} file, which cannot be read",
            "save the table as .csv or .npy"
        );
        let table = match kind.as_str() {
            "npy" => npy::read(path).map(|values| Self { names: None, values, first_row_may_be_header: false }),
            _ => delimited::parse(&read_text(path, MAX_TEXT_BYTES)?),
        };
        table.map_err(|error| error.about(name))
    }

    /// Reads one sample to a row, without the columns that only number the rows. Our own results have a `t` as well.
    pub(crate) fn read_samples(path: impl AsRef<Path>) -> Result<Self> {
        let table = Self::read(&path)?;
        table.check_header()?;
        let Some(names) = &table.names else { return Ok(table) };
        let is_result = names.starts_with(&["t".into(), "path".into()]);
        let (file, times) = (path.as_ref().display(), table.values.column(0));
        require!(
            !is_result || times.iter().all(|&time| time == times[0]),
            "{file} holds several times",
            "keep only the rows of one time"
        );
        let kept: Vec<usize> = (usize::from(is_result)..names.len()).filter(|&k| !is_row_label(&names[k])).collect();
        let names = Some(kept.iter().map(|&k| names[k].clone()).collect());
        Ok(Self { names, values: table.values.select(ndarray::Axis(1), &kept), ..table })
    }

    /// Refuses a table of samples whose first row could be either data or a header.
    pub fn check_header(&self) -> Result<()> {
        require!(
            !self.first_row_may_be_header,
            "the table's first row counts up from 0, so it may be pandas' column numbers and not data",
            "put a row of column names at the top, in its place if it is not data"
        );
        Ok(())
    }
}

/// The position and the value of the first cell that is infinite or NaN.
pub(crate) fn first_not_finite<T: Real>(values: ArrayView2<T>) -> Option<((usize, usize), T)> {
    // This pass vectorises, which the search does not.
    let is_finite = values.fold(true, |all, &value| all & (value * T::zero()).is_zero());
    (!is_finite).then(|| values.indexed_iter().map(|(at, &value)| (at, value)).find(|cell| !cell.1.is_finite()))?
}

/// Whether a column of this name numbers the rows, as in our own results and pandas'.
pub(super) fn is_row_label(name: &str) -> bool {
    ["", "unnamed: 0", "path", "index", "id"].contains(&name.to_lowercase().as_str())
}

impl Grid {
    /// Reads the times from a file with one row or one column.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let values = Table::read(&path)?.values;
        let (name, (rows, columns)) = (path.as_ref().display(), values.dim());
        require!(
            rows == 1 || columns == 1,
            "{name} has {rows} rows of {columns} columns",
            "a grid is one row or one column of times"
        );
        Self::from_points(values.into_iter().collect::<Vec<_>>())
    }
}
