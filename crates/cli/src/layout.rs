//! Aligned columns of text.

use std::io::{self, Write};

/// The first row is the header. The first `labels` columns are aligned left and the rest right.
pub fn write_table(out: &mut impl Write, rows: &[Vec<String>], labels: usize) -> io::Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for row in rows {
        let pad = |(column, cell): (usize, &String)| {
            let padding = " ".repeat(widths[column] - cell.chars().count());
            if column < labels { format!("{cell}{padding}") } else { padding + cell }
        };
        writeln!(out, "{}", row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// Such as "1,000,000 paths" or "1 path".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
