//! Tables of numbers in text, as spreadsheets, NumPy and pandas write them.
//!
//! The first line of numbers decides the separator. Before it may come titles, comments and a header, but nothing that
//! looks like damaged data: a row is never dropped in silence.

use ndarray::Array2;
use rayon::prelude::*;

use super::Table;
use super::numbers::float;
use crate::require;
use crate::{Error, Result};

const SEPARATORS: [u8; 5] = [b';', b'\t', b'|', b',', b' '];
const MISSING: [&str; 7] = ["na", "n/a", "null", "none", "-", "?", "nan"];

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

/// The trimmed cells of a record, without empty ones at the end. Runs of spaces count as one separator.
fn cells(record: &csv::StringRecord, separator: u8) -> impl Iterator<Item = &str> {
    let length = record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
    record.iter().take(length).map(str::trim).filter(move |cell| separator != b' ' || !cell.is_empty())
}

fn split(line: &str, separator: u8) -> Vec<String> {
    let record = reader(line, separator).into_records().next().and_then(|record| record.ok()).unwrap_or_default();
    cells(&record, separator).map(String::from).collect()
}

fn number(cell: &str) -> Option<f64> {
    float(cell).or_else(|| float(&cell.replace(',', ".")))
}

/// A spreadsheet's errors (`#N/A`, `#DIV/0!`, `#NAME?`) also start with `#`, and are damaged data.
fn is_comment(line: &str) -> bool {
    let word = line.split(|c: char| c.is_ascii() && SEPARATORS.contains(&(c as u8))).next().unwrap_or(line);
    let is_error = word.ends_with(['!', '?']) || ["#n/a", "#nv"].iter().any(|error| word.eq_ignore_ascii_case(error));
    line.starts_with("```") || (line.starts_with('#') && !is_error)
}

/// The separator of a line that starts the data: its first cell is a number, or a mark for a missing one.
fn data_separator(line: &str) -> Option<u8> {
    let is_data = |cell: &String| {
        number(cell).is_some()
            || MISSING.contains(&cell.to_lowercase().as_str())
            || (cell.starts_with('#') && !is_comment(cell))
    };
    let fits = |&separator: &u8| {
        let row = split(line, separator);
        // Between spaces, a number after a word is part of a title. With another separator it is a damaged row.
        if separator == b' ' {
            row.first().is_some_and(is_data) && (row.len() == 1 || number(&row[0]).is_some())
        } else {
            row.len() > 1 && row.iter().any(is_data)
        }
    };
    // pandas heads an index and unnamed columns with ",0,1".
    let is_pandas_header = |separator: u8| {
        split(line, separator).split_first().is_some_and(|(first, rest)| first.is_empty() && counts_up(rest))
    };
    let is_single = |&separator: &u8| {
        line.contains(separator as char) && matches!(&split(line, separator)[..], [cell] if is_data(cell))
    };
    let separator = SEPARATORS[..4].iter().copied().find(|separator| fits(separator) || is_single(separator));
    separator.or(Some(b' ').filter(fits)).filter(|&separator| !is_pandas_header(separator))
}

/// The number of the first line with anything on it, from this byte on.
fn line_number(text: &str, at: usize) -> usize {
    let before = &text[..text.len() - text[at..].trim_start_matches(['\r', '\n']).len()];
    1 + before.matches('\n').count().max(before.matches('\r').count())
}

fn counts_up(row: &[String]) -> bool {
    row.iter().zip(0..).all(|(cell, count)| *cell == count.to_string())
}

/// Tells a decimal comma from a thousands separator, over the whole file.
#[derive(Default)]
struct Notation {
    has_point: bool,
    has_sure_decimal_comma: bool,
    /// Where in the text its row starts, and the cell.
    first_comma: Option<(usize, String)>,
}

impl Notation {
    fn note(&mut self, cell: &str, at: usize) {
        self.has_point |= cell.contains('.');
        if let Some((whole, fraction)) = cell.split_once(',') {
            let whole = whole.trim_start_matches(|c: char| !c.is_ascii_digit());
            self.has_sure_decimal_comma |= fraction.len() != 3 || whole.len() > 3 || whole.starts_with('0');
            self.first_comma.get_or_insert_with(|| (at, cell.into()));
        }
    }

    fn check(&self, separator: u8, text: &str) -> Result<()> {
        let Some((at, cell)) = &self.first_comma else { return Ok(()) };
        let line = line_number(text, *at);
        require!(
            !self.has_point && (self.has_sure_decimal_comma || separator == b';'),
            "line {line}: the comma in `{cell}` could mark decimals or thousands",
            "write numbers with a decimal point and no thousands separators"
        );
        Ok(())
    }
}

/// The values of a table that holds nothing but finite numbers and separators, read on all cores.
fn plain_rows(text: &str, separator: u8, width: usize) -> Result<Option<Vec<f64>>> {
    const PIECE: usize = 1 << 20;
    let (mut rest, mut pieces) = (text.trim_end().as_bytes(), Vec::new());
    while !rest.is_empty() {
        let length = rest.iter().skip(PIECE).position(|&byte| byte == b'\n').map_or(rest.len(), |at| PIECE + at + 1);
        pieces.extend(rest.split_off(..length));
    }
    let lines = |piece: &&[u8]| 1 + memchr::memchr_iter(b'\n', &piece[..piece.len() - 1]).count();
    let lengths: Vec<usize> = pieces.par_iter().map(|piece| lines(piece).saturating_mul(width)).collect();
    let length = lengths.iter().fold(0usize, |sum, &length| sum.saturating_add(length));
    if length > text.len() {
        return Ok(None);
    }
    let mut values = crate::memory::zeroed(length, "the table", "give a smaller one")?;
    let mut room = &mut values[..];
    let rooms: Vec<&mut [f64]> = lengths.iter().filter_map(|&length| room.split_off_mut(..length)).collect();
    let read = |(mut piece, values): (&[u8], &mut [f64])| {
        for row in values.chunks_mut(width) {
            for (column, cell) in (1..).zip(row) {
                let (value, length) =
                    fast_float2::parse_partial::<f64, _>(piece).ok().filter(|found| found.0.is_finite())?;
                piece = match (&piece[length..], column == width) {
                    ([next, b' ', rest @ ..] | [next, rest @ ..], false) if *next == separator => rest,
                    ([b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | rest @ [], true) => rest,
                    _ => return None,
                };
                *cell = value;
            }
        }
        Some(())
    };
    Ok(pieces.into_par_iter().zip(rooms).try_for_each(read).map(|()| values))
}

pub(super) fn parse(text: &str) -> Result<Table> {
    let mut rest = text.trim_start_matches('\u{feff}');
    let mut preamble = Vec::new();
    let separator = loop {
        require!(
            !rest.is_empty(),
            "there are no rows of numbers",
            "give one row on each line, with commas between the numbers"
        );
        let (line, after) = rest.split_once(['\n', '\r']).unwrap_or((rest, ""));
        if let Some(separator) = data_separator(line).filter(|_| !is_comment(line.trim())) {
            break separator;
        }
        preamble.extend(Some(line).filter(|line| line.chars().any(char::is_alphanumeric)));
        rest = after;
    };

    let (mut values, mut width, mut notation) = (Vec::new(), None, Notation::default());
    let (mut first_row, mut later_cells_have_points) = (Vec::new(), true);
    let (mut reader, mut record) = (reader(rest, separator), csv::StringRecord::new());
    while reader.read_record(&mut record).map_err(|error| Error::input(error.to_string(), "save the table as CSV"))? {
        let at = text.len() - rest.len() + record.position().map_or(0, csv::Position::byte) as usize;
        let before = values.len();
        if cells(&record, separator).next().is_none_or(is_comment) {
            continue;
        }
        for (column, cell) in (1..).zip(cells(&record, separator)) {
            let Some(value) = number(cell).filter(|value| value.is_finite()) else {
                let what = if cell.is_empty() {
                    "is empty".into()
                } else {
                    format!("holds `{cell}`, which is not a finite number")
                };
                let line = line_number(text, at);
                return Err(Error::input(
                    format!("line {line}, column {column} {what}"),
                    "correct the value, or remove its row or column",
                ));
            };
            notation.note(cell, at);
            values.push(value);
            match width {
                None => first_row.push(cell.to_string()),
                Some(_) => later_cells_have_points &= cell.contains(['.', 'e']),
            }
        }
        let count = values.len() - before;
        let width = *width.get_or_insert(count);
        if count != width {
            let message = format!("line {} has {count} values where the first row has {width}", line_number(text, at));
            return Err(Error::input(message, "give every row the same columns, with no gaps"));
        }
        if before == 0
            && notation.first_comma.is_none()
            && !counts_up(&first_row)
            && let Some(all) = plain_rows(rest, separator, width)?
        {
            values = all;
            break;
        }
    }
    notation.check(separator, text)?;

    let width = width.unwrap_or(1);
    let names = preamble.last().map(|line| header(line, separator, width)).transpose()?.flatten();
    let first_row_may_be_header =
        names.is_none() && counts_up(&first_row) && later_cells_have_points && values.len() > 2 * width;
    let values = Array2::from_shape_vec((values.len() / width, width), values).expect("every row has the same width");
    Ok(Table { names, values, first_row_may_be_header })
}

/// The column names on the line above the data, or `None` if that is a title or a remark.
fn header(line: &str, separator: u8, width: usize) -> Result<Option<Vec<String>>> {
    let text = line.trim_start_matches(['#', ' ']);
    let names = match (width, separator) {
        (1, b' ') => split(text, b','),
        _ => split(text, separator),
    };
    if names.len() == width {
        return Ok(Some(names));
    }
    // NumPy writes a header as it is given, whatever separates the numbers.
    let other = SEPARATORS[..4].iter().map(|&separator| split(text, separator)).find(|names| names.len() == width);
    let count = names.len();
    // One short name over two columns is the sign of decimal commas.
    let is_one_name = (width, separator) == (2, b',') && text.chars().count() <= 3;
    require!(
        other.is_some() || (count == 1 && !is_one_name) || separator == b' ' || is_comment(line),
        "the header has {count} names for {width} columns",
        "name every column, and write decimals with a point"
    );
    Ok(other)
}
