//! Tables of numbers in text, as spreadsheets, NumPy and pandas write them.
//!
//! The first line of numbers decides the separator. Before it may come titles, comments and a header, but nothing that
//! looks like damaged data: a row is never dropped in silence. Columns of text are set aside, for the caller to judge.

use ndarray::Array2;

use super::cells::{
    SEPARATORS, cells, counts_up, is_comment, is_missing, is_row_label, is_summary_label, number, reader, split,
    split_first_line,
};
use super::census::Census;
use super::plain;
use crate::{Error, Result, require};

/// What the text holds.
pub(crate) struct Parsed {
    /// Of the columns of numbers.
    pub names: Option<Vec<String>>,
    pub values: Array2<f64>,
    pub text_columns: Vec<TextColumn>,
    pub first_row_may_be_header: bool,
    /// The line above the header, if it has as many cells. It is the true header where a row of units follows it.
    pub upper_names: Vec<String>,
}

/// A column of names, remarks or dates.
#[derive(Clone, Debug)]
pub(crate) struct TextColumn {
    pub name: Option<String>,
    pub first_cells: Vec<String>,
    /// Where it first holds no number, and what.
    fault: String,
}

impl TextColumn {
    /// The error for a caller who needs numbers here.
    pub fn refusal(&self) -> Error {
        bad_cell(self.fault.clone())
    }
}

fn bad_cell(fault: String) -> Error {
    Error::input(fault, "correct the value, or remove its row or column")
}

pub(crate) fn parse(text: &str) -> Result<Parsed> {
    let body = Body::find(text, data_separator).or_else(|| Body::find_named_rows(text)).ok_or_else(|| {
        Error::input("there are no rows of numbers", "give one row on each line, with commas between the numbers")
    })?;
    // Telling text from damage takes a slow pass over every cell, which a table of numbers is spared.
    body.numbers_alone().or_else(|error| body.numbers_beside_text()?.ok_or(error))
}

/// The separator of a line that starts the data: one with a number, or a mark for a missing one.
fn data_separator(line: &str) -> Option<u8> {
    let is_data = |cell: &String| number(cell).is_some() || is_missing(cell);
    let fits = |&separator: &u8| match &split(line, separator)[..] {
        [] => false,
        [cell] => is_data(cell) && (separator == b' ' || line.contains(separator as char)),
        // Between spaces, a number after a word is part of a title. With another separator it is a row.
        [first, ..] if separator == b' ' => number(first).is_some(),
        row => row.iter().any(is_data),
    };
    let separator = SEPARATORS.into_iter().find(fits)?;
    // pandas heads an index and unnamed columns with ",0,1".
    let is_pandas_header =
        matches!(&split(line, separator)[..], [first, rest @ ..] if first.is_empty() && counts_up(rest));
    (!is_pandas_header).then_some(separator)
}

/// The rows of a table, within the whole text.
struct Body<'a> {
    text: &'a str,
    rows: &'a str,
    separator: u8,
    /// The last line before the rows that has a letter or a digit. It may be the header.
    line_above: Option<&'a str>,
    /// The one before that.
    line_further_above: Option<&'a str>,
}

/// The numbers of a table, row by row.
#[derive(Default)]
struct Numbers {
    values: Vec<f64>,
    /// As it was written.
    first_row: Vec<String>,
    /// Whether any later cell has neither a point nor an exponent.
    has_later_integer: bool,
}

impl<'a> Body<'a> {
    /// The rows start at the first line that `separator_of` takes for data.
    fn find(text: &'a str, separator_of: impl Fn(&str) -> Option<u8>) -> Option<Self> {
        let mut rows = text.trim_start_matches('\u{feff}');
        let mut line_above = None;
        let mut line_further_above = None;
        while !rows.is_empty() {
            let (line, after) = split_first_line(rows);
            if let Some(separator) = separator_of(line).filter(|_| !is_comment(line.trim())) {
                return Some(Self { text, rows, separator, line_above, line_further_above });
            }
            if line.chars().any(char::is_alphanumeric) {
                line_further_above = line_above.replace(line);
            }
            rows = after;
        }
        None
    }

    /// Rows such as `alice 1.5 2` look like titles, and are data only if nothing else is. The last gives their width.
    fn find_named_rows(text: &'a str) -> Option<Self> {
        let last = text.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty() && !is_comment(line))?;
        let width = split(last, b' ').len();
        Self::find(text, |line| {
            let row = split(line, b' ');
            (row.len() == width && row.iter().any(|cell| number(cell).is_some())).then_some(b' ')
        })
    }

    /// Visits each record, with the byte of the text at which it starts, for as long as `visit` returns true.
    fn each_record(&self, mut visit: impl FnMut(&csv::StringRecord, usize) -> Result<bool>) -> Result<()> {
        let mut reader = reader(self.rows, self.separator);
        let mut record = csv::StringRecord::new();
        let malformed = |error: csv::Error| Error::input(error.to_string(), "save the table as CSV");
        while reader.read_record(&mut record).map_err(malformed)? {
            let at = self.text.len() - self.rows.len() + record.position().map_or(0, csv::Position::byte) as usize;
            if !visit(&record, at)? {
                break;
            }
        }
        Ok(())
    }

    fn is_row(&self, record: &csv::StringRecord) -> bool {
        cells(record, self.separator).next().is_some_and(|first| !is_comment(first))
    }

    /// The number of the first line with anything on it, from this byte on.
    fn line_at(&self, at: usize) -> usize {
        let before = &self.text[..self.text.len() - self.text[at..].trim_start_matches(['\r', '\n']).len()];
        1 + before.matches('\n').count().max(before.matches('\r').count())
    }

    /// Says where a cell that is no finite number stands, and what it holds.
    fn fault(&self, at: usize, column: usize, cell: &str) -> String {
        let place = format!("line {}, column {}", self.line_at(at), column + 1);
        match cell {
            "" => format!("{place} is empty"),
            _ => format!("{place} holds `{cell}`, which is not a finite number"),
        }
    }

    /// Reads every column but those that `is_skipped` marks.
    fn numbers(&self, is_skipped: &[bool]) -> Result<Numbers> {
        let mut numbers = Numbers::default();
        let mut notation = Notation::default();
        self.each_record(|record, at| {
            if !self.is_row(record) {
                return Ok(true);
            }
            let before = numbers.values.len();
            for (column, cell) in cells(record, self.separator).enumerate() {
                if is_skipped.get(column) == Some(&true) {
                    continue;
                }
                let value = number(cell).filter(|value| value.is_finite());
                numbers.values.push(value.ok_or_else(|| bad_cell(self.fault(at, column, cell)))?);
                notation.note(cell, at);
                if before == 0 {
                    numbers.first_row.push(cell.into());
                } else {
                    numbers.has_later_integer |= !cell.contains(['.', 'e']);
                }
            }
            let count = numbers.values.len() - before;
            let width = numbers.first_row.len();
            if count != width || count == 0 {
                let message = format!("line {} has {count} values where the first row has {width}", self.line_at(at));
                return Err(Error::input(message, "give every row the same columns, with no gaps"));
            }
            let may_be_plain = before == 0
                && is_skipped.is_empty()
                && notation.first_comma.is_none()
                && !counts_up(&numbers.first_row);
            if may_be_plain && let Some(all) = plain::read(self.rows, self.separator, width)? {
                numbers.values = all;
                return Ok(false);
            }
            Ok(true)
        })?;
        notation.check(self)?;
        Ok(numbers)
    }

    fn numbers_alone(&self) -> Result<Parsed> {
        let numbers = self.numbers(&[])?;
        let names = self.header(numbers.width())?;
        Ok(self.table(numbers, names, Vec::new()))
    }

    /// The table, if it has columns of text and columns of numbers.
    fn numbers_beside_text(&self) -> Result<Option<Parsed>> {
        let census = self.census()?;
        let has_words = census.iter().any(Census::is_mostly_text);
        let names = match self.header_over_text(&census) {
            Err(_) if !has_words => return Ok(None),
            names => names?,
        };
        let mut is_skipped = Vec::new();
        let mut number_names = Vec::new();
        let mut text_columns = Vec::new();
        for (column, census) in census.into_iter().enumerate() {
            if census.is_unused() && names.as_ref().is_none_or(|names| column >= names.len()) {
                // Only a separator at the end of the lines.
                is_skipped.push(false);
                continue;
            }
            let name = names.as_ref().map(|names| names[column].clone());
            is_skipped.push(census.is_text_column(name.as_deref()));
            match census.fault {
                Some(fault) if is_skipped[column] => {
                    let label = census.last_cell;
                    require!(
                        !is_summary_label(&label),
                        "the last row, `{label}`, seems to sum up the others",
                        "remove that row, or give it another name"
                    );
                    text_columns.push(TextColumn { name, first_cells: census.first_cells, fault });
                }
                _ => number_names.extend(name),
            }
        }
        if text_columns.is_empty() {
            return Ok(None);
        }
        if is_skipped[0] {
            self.refuse_rows_that_look_like_comments()?;
        }
        let numbers = self.numbers(&is_skipped)?;
        let names = names.map(|_| number_names);
        let fits = names.as_ref().is_none_or(|names| names.len() == numbers.width());
        Ok(fits.then(|| self.table(numbers, names, text_columns)))
    }

    /// What each column holds.
    fn census(&self) -> Result<Vec<Census>> {
        let mut columns: Vec<Census> = Vec::new();
        self.each_record(|record, at| {
            if !self.is_row(record) {
                return Ok(true);
            }
            let row = record.iter().map(str::trim).filter(|cell| self.separator != b' ' || !cell.is_empty());
            for (column, cell) in row.enumerate() {
                if column == columns.len() {
                    columns.push(Census::default());
                }
                columns[column].count(cell, || self.fault(at, column, cell));
            }
            Ok(true)
        })?;
        Ok(columns)
    }

    /// Where rows start with a name, `#1,2.5,3` may be a row as well as a comment.
    fn refuse_rows_that_look_like_comments(&self) -> Result<()> {
        let is_doubtful = |row: &[String]| match row {
            [first, rest @ ..] if first.len() > 1 && is_comment(first) && !first.starts_with("# ") => {
                rest.iter().any(|cell| number(cell).is_some())
            }
            _ => false,
        };
        let mut lines = self.text.split(['\n', '\r']).filter(|line| line.contains('#'));
        match lines.find(|line| is_doubtful(&split(line, self.separator))) {
            Some(line) => Err(Error::input(
                format!("`{line}` may be a comment or a row whose name starts with `#`"),
                "put a space after the `#` of a comment, or take it out of the name",
            )),
            None => Ok(()),
        }
    }

    /// The column names on the line above the data, or `None` if that is a title or a remark.
    fn header(&self, width: usize) -> Result<Option<Vec<String>>> {
        let Some(line) = self.line_above else { return Ok(None) };
        let text = line.trim_start_matches(['#', ' ']);
        let is_one_column = width == 1 && self.separator == b' ';
        let names = split(text, if is_one_column { b',' } else { self.separator });
        let count = names.len();
        if count == width {
            return Ok(Some(names));
        }
        // NumPy writes a header as it is given, whatever separates the numbers.
        let mut splits = SEPARATORS[..4].iter().map(|&separator| split(text, separator));
        let ends_in_empty_column = width == 1 && !is_one_column && count > 1;
        let other = splits.find(|names| names.len() == width && !ends_in_empty_column);
        // One short name over two columns is the sign of decimal commas.
        let is_one_name = width == 2 && self.separator == b',' && text.chars().count() <= 3;
        require!(
            other.is_some() || (count == 1 && !is_one_name) || self.separator == b' ' || is_comment(line),
            "the header has {count} names for {width} columns",
            "name every column, and write decimals with a point"
        );
        Ok(other)
    }

    /// The same where there is text, which can shift the columns: a line that does not fit them is then no title.
    fn header_over_text(&self, columns: &[Census]) -> Result<Option<Vec<String>>> {
        let Some(line) = self.line_above else { return Ok(None) };
        let width = columns.iter().rposition(|column| !column.is_unused()).map_or(0, |last| last + 1);
        let mut names = split(line.trim_start_matches(['#', ' ']), self.separator);
        let count = names.len();
        // R gives its column of row names no heading.
        if count + 1 == width && columns[0].is_mostly_text() && [b' ', b'\t'].contains(&self.separator) {
            names.insert(0, String::new());
        }
        if (width..=columns.len()).contains(&names.len()) {
            return Ok(Some(names));
        }
        let names = self.header(width)?;
        require!(
            names.is_some() || is_comment(line),
            "the header has {count} names for {width} columns",
            "name every column, and put quotes around text that holds the separator"
        );
        Ok(names)
    }

    fn table(&self, numbers: Numbers, names: Option<Vec<String>>, text_columns: Vec<TextColumn>) -> Parsed {
        let width = numbers.width();
        let rows = numbers.values.len() / width;
        let is_like_pandas = counts_up(&numbers.first_row) && !numbers.has_later_integer && rows > 2;
        let is_heading = |cell: &str| !cell.is_empty() && (is_row_label(cell) || cell.eq_ignore_ascii_case("name"));
        let has_heading = text_columns.iter().any(|column| is_heading(&column.first_cells[0]));
        let upper_line = self.line_further_above.filter(|_| names.is_some());
        let upper_names = upper_line.map(|line| split(line, self.separator));
        Parsed {
            first_row_may_be_header: names.is_none() && (is_like_pandas || has_heading),
            upper_names: upper_names.filter(|cells| cells.len() == width + text_columns.len()).unwrap_or_default(),
            values: Array2::from_shape_vec((rows, width), numbers.values).expect("every row has the same width"),
            names,
            text_columns,
        }
    }
}

impl Numbers {
    fn width(&self) -> usize {
        self.first_row.len().max(1)
    }
}

/// Tells a decimal comma from a thousands separator, over the whole file.
#[derive(Default)]
struct Notation {
    has_point: bool,
    has_sure_decimal_comma: bool,
    first_comma: Option<Cell>,
}

struct Cell {
    /// Where in the text its row starts.
    at: usize,
    text: String,
}

impl Notation {
    fn note(&mut self, cell: &str, at: usize) {
        self.has_point |= cell.contains('.');
        if let Some((whole, fraction)) = cell.split_once(',') {
            let whole = whole.trim_start_matches(|c: char| !c.is_ascii_digit());
            self.has_sure_decimal_comma |= fraction.len() != 3 || whole.len() > 3 || whole.starts_with('0');
            self.first_comma.get_or_insert_with(|| Cell { at, text: cell.into() });
        }
    }

    fn check(&self, body: &Body) -> Result<()> {
        let Some(Cell { at, text }) = &self.first_comma else { return Ok(()) };
        let line = body.line_at(*at);
        require!(
            !self.has_point && (self.has_sure_decimal_comma || body.separator == b';'),
            "line {line}: the comma in `{text}` could mark decimals or thousands",
            "write numbers with a decimal point and no thousands separators"
        );
        Ok(())
    }
}
