//! Aligned columns of text, and the numbers in them.

use std::fmt;

use itoflow::support::readable;

/// Cells of text, the same number in each row.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Table {
    /// The first is the header.
    pub rows: Vec<Vec<String>>,
    /// So many columns are aligned left, and the rest right.
    pub labels: usize,
}

impl Table {
    /// The first `labels` columns are aligned left.
    pub fn new(
        labels: usize,
        header: impl IntoIterator<Item = impl ToString>,
        rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
    ) -> Self {
        let header = header.into_iter().map(|name| name.to_string()).collect();
        Self { rows: [header].into_iter().chain(rows.into_iter().map(Into::into)).collect(), labels }
    }

    /// Drops the columns in which no row has a value.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.rows[0].len()).rev() {
            if self.rows[1..].iter().all(|row| ["", "-"].contains(&row[column].as_str())) {
                for row in &mut self.rows {
                    row.remove(column);
                }
            }
        }
        self
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        for row in &self.rows {
            let pad = |(column, cell): (usize, &String)| {
                let padding = " ".repeat(widths[column] - cell.chars().count());
                if column < self.labels { format!("{cell}{padding}") } else { padding + cell }
            };
            writeln!(f, "{}", row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// Such as "1,000,000 paths" or "1 path".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// A dash if it is undefined.
pub(crate) fn number(value: f64, digits: usize) -> String {
    if value.is_nan() { "-".into() } else { readable(value, digits) }
}
