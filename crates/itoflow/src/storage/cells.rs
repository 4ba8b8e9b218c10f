//! The cells of delimited text, and what each of them holds.

use crate::base::numbers::float;

/// In order of precedence. Only the last can also stand inside a title.
pub(super) const SEPARATORS: [u8; 5] = [b';', b'\t', b'|', b',', b' '];
const MISSING: [&str; 7] = ["na", "n/a", "null", "none", "-", "?", "nan"];

pub(super) fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

/// The trimmed cells of a record, without empty ones at the end. Runs of spaces count as one separator.
pub(super) fn cells(record: &csv::StringRecord, separator: u8) -> impl Iterator<Item = &str> {
    let length = record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
    record.iter().take(length).map(str::trim).filter(move |cell| separator != b' ' || !cell.is_empty())
}

/// Parts the first line from the rest. A line break within a quoted cell does not end it.
pub(super) fn split_first_line(text: &str) -> (&str, &str) {
    let is_break = |byte: &u8| b"\r\n".contains(byte);
    let is_boundary = |byte: &u8| SEPARATORS.contains(byte) || is_break(byte);
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() && !is_break(&bytes[at]) {
        let opens_cell = bytes[at] == b'"' && bytes[..at].last().is_none_or(is_boundary);
        if opens_cell
            && let Some(length) = memchr::memchr(b'"', &bytes[at + 1..])
            && bytes.get(at + length + 2).is_none_or(is_boundary)
        {
            at += length + 1;
        }
        at += 1;
    }
    (&text[..at], text.get(at + 1..).unwrap_or_default())
}

/// The cells of one line.
pub(super) fn split(line: &str, separator: u8) -> Vec<String> {
    let record = reader(line, separator).into_records().next().and_then(|record| record.ok()).unwrap_or_default();
    cells(&record, separator).map(String::from).collect()
}

/// With a decimal point or a decimal comma.
pub(super) fn number(cell: &str) -> Option<f64> {
    float(cell).or_else(|| float(&cell.replace(',', ".")))
}

/// A spreadsheet's errors (`#N/A`, `#DIV/0!`, `#NAME?`) also start with `#`, and are damaged data.
pub(super) fn is_comment(line: &str) -> bool {
    let word = line.split(|c: char| c.is_ascii() && SEPARATORS.contains(&(c as u8))).next().unwrap_or(line);
    let is_error = word.ends_with(['!', '?']) || ["#n/a", "#nv"].iter().any(|error| word.eq_ignore_ascii_case(error));
    line.starts_with("```") || (line.starts_with('#') && !is_error)
}

/// Whether a cell stands for a number that is not there.
pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark)) || (cell.starts_with('#') && !is_comment(cell))
}

/// Whether a cell is a name, a remark or a date. `70 kg`, `$5` and `1,234.5` are numbers that cannot be read.
pub(super) fn is_text(cell: &str) -> bool {
    if cell.is_empty() || is_missing(cell) || number(cell).is_some() {
        return false;
    }
    let core = cell.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '#');
    let parts: Vec<&str> = core.split(['-', '/', '.']).collect();
    let is_date_or_time = core.contains(':') || (parts.len() >= 3 && parts[1].len() <= 2);
    is_date_or_time || !core.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a column of this name numbers the rows, as in our own results and pandas'.
pub(crate) fn is_row_label(name: &str) -> bool {
    ["", "unnamed: 0", "path", "index", "id"].contains(&name.to_lowercase().as_str())
}

/// Whether a row with this label sums up the others.
pub(super) fn is_summary_label(label: &str) -> bool {
    let label = label.trim_end_matches(':').to_lowercase();
    ["total", "totals", "grand total", "sum", "mean", "average"].contains(&label.as_str())
}

/// Whether a row is `0, 1, ...`, as pandas heads columns that have no names.
pub(super) fn counts_up(row: &[String]) -> bool {
    row.iter().zip(0..).all(|(cell, count)| *cell == count.to_string())
}
