//! Tells a column of text from a column of numbers with some damage, by counting what its cells hold.

use super::cells::{is_row_label, is_text, number};

/// So many cells of a text column are kept, to tell what kind of text it is.
const KEPT_CELLS: usize = 64;

/// What the cells of one column hold.
#[derive(Default)]
pub(super) struct Census {
    numbers: usize,
    texts: usize,
    /// The cells that are not empty.
    filled: usize,
    pub first_cells: Vec<String>,
    pub last_cell: String,
    /// About the first cell that is not a finite number.
    pub fault: Option<String>,
}

impl Census {
    /// Takes in the next cell. `fault` says what would be wrong with it among numbers.
    pub fn count(&mut self, cell: &str, fault: impl FnOnce() -> String) {
        self.filled += usize::from(!cell.is_empty());
        if number(cell).is_some_and(f64::is_finite) {
            self.numbers += 1;
        } else {
            self.texts += usize::from(is_text(cell));
            self.fault.get_or_insert_with(fault);
        }
        cell.clone_into(&mut self.last_cell);
        if self.first_cells.len() < KEPT_CELLS {
            self.first_cells.push(cell.into());
        }
    }

    pub fn is_unused(&self) -> bool {
        self.filled == 0
    }

    pub fn is_mostly_text(&self) -> bool {
        self.texts > 0 && self.texts >= self.numbers
    }

    /// Under a heading some names may be numbers, such as `42`. Without one, that is a column of damaged numbers.
    pub fn is_text_column(&self, name: Option<&str>) -> bool {
        match name {
            Some(name) => self.fault.is_some() && (is_row_label(name) || self.is_unused() || self.is_mostly_text()),
            None => self.texts > 0 && self.numbers == 0,
        }
    }
}
