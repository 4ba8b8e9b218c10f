//! A table of finite numbers, from delimited text or a `.npy` file.

use std::path::Path;

use ndarray::{Array2, Axis};

use super::cells::is_row_label;
use super::delimited::{self, Parsed, TextColumn};
use super::npy;
use super::reading::{extension, read_text};
use crate::{Result, require};

/// The largest text table.
const MAX_TEXT_BYTES: u64 = 2 << 30;

/// The columns of a file that hold numbers.
#[derive(Clone, Debug)]
pub struct Table {
    /// Their headings, if the file has a header.
    pub names: Option<Vec<String>>,
    /// One row for each of the file's.
    pub values: Array2<f64>,
    pub(crate) text_columns: Vec<TextColumn>,
    /// Whether the first row looks like numbered headings, such as the `0, 1, ...` that pandas writes.
    pub(crate) first_row_may_be_header: bool,
    /// The line above the header, if that could be a header too.
    pub(crate) upper_names: Vec<String>,
}

impl Table {
    /// Reads `.npy` by that extension, and anything else as text.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display();
        let kind = extension(path);
        require!(
            !["npz", "xlsx", "xls"].contains(&kind.as_str()),
            "{name} is a .{kind} file, which cannot be read",
            "save the table as .csv or .npy"
        );
        if kind == "npy" {
            let values = npy::read(path).map_err(|error| error.about(name))?;
            return Ok(Self {
                names: None,
                values,
                text_columns: Vec::new(),
                first_row_may_be_header: false,
                upper_names: Vec::new(),
            });
        }
        let Parsed { names, values, text_columns, first_row_may_be_header, upper_names } =
            delimited::parse(&read_text(path, MAX_TEXT_BYTES)?).map_err(|error| error.about(name))?;
        Ok(Self { names, values, text_columns, first_row_may_be_header, upper_names })
    }

    /// Reads one sample to a row, without the columns that only number the rows. Our own results have a `t` as well.
    pub(crate) fn read_samples(path: impl AsRef<Path>) -> Result<Self> {
        let table = Self::read(&path)?;
        table.check_header()?;
        let Some(names) = &table.names else { return Ok(table) };
        let is_result = names.starts_with(&["t".into(), "path".into()]);
        if is_result {
            table.require_one_time(0, path.as_ref())?;
        }
        let kept: Vec<usize> = (usize::from(is_result)..names.len()).filter(|&k| !is_row_label(&names[k])).collect();
        let names = Some(kept.iter().map(|&k| names[k].clone()).collect());
        Ok(Self { names, values: table.values.select(Axis(1), &kept), ..table })
    }

    /// Refuses a column of times that are not all the same.
    pub(crate) fn require_one_time(&self, column: usize, path: &Path) -> Result<()> {
        let file = path.display();
        let times = self.values.column(column);
        require!(
            times.iter().all(|&time| time == times[0]),
            "{file} holds several times",
            "keep only the rows of one time"
        );
        Ok(())
    }

    /// Refuses a table of samples whose first row could be either data or a header.
    pub fn check_header(&self) -> Result<()> {
        require!(
            !self.first_row_may_be_header,
            "the table's first row may be a header of numbers, such as pandas writes, and not data",
            "put a row of column names at the top, in its place if it is not data"
        );
        Ok(())
    }
}
