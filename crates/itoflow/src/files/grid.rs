//! A grid of times from a file.

use std::path::Path;

use crate::storage::Table;
use crate::{Grid, Result, require};

impl Grid {
    /// Reads the times from a file with one row or one column.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let table = Table::read(&path)?;
        let name = path.as_ref().display();
        // In a bare row of times, a word is a damaged time.
        if let Some(column) = table.text_columns.iter().find(|column| column.name.is_none()) {
            return Err(column.refusal().about(name));
        }
        let (rows, columns) = table.values.dim();
        require!(
            rows == 1 || columns == 1,
            "{name} has {rows} rows of {columns} columns",
            "a grid is one row or one column of times"
        );
        Self::from_points(table.values.into_iter().collect::<Vec<_>>())
    }
}
