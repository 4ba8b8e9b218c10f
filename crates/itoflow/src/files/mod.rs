//! Reading what users bring, and writing results that NumPy and pandas open.

mod delimited;
mod mixture;
mod npy;
mod numbers;
mod replacement;
mod results;
mod start;
mod table;

use std::io::Read;
use std::path::Path;

pub use mixture::MIXTURE_FORMAT_VERSION;
pub use npy::npz_bytes;
pub use numbers::{parse_count, parse_list, parse_number};
pub use replacement::Replacement;
pub use results::NPZ_FORMAT_VERSION;
pub(crate) use results::{ResultFile, Spool};
pub use start::StartFile;
pub use table::Table;
pub(crate) use table::first_not_finite;

use crate::require;
use crate::{Error, Result};

/// Explains why a file could not be read.
pub fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        let help = match error.kind() {
            std::io::ErrorKind::InvalidData => "save it as UTF-8 text",
            _ => "check the file's name and permissions",
        };
        Error::input(format!("could not read {}: {error}", path.display()), help)
    }
}

/// The text of a UTF-8 file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let file = std::fs::File::open(path).map_err(unreadable(path))?;
    let (name, mebibytes) = (path.display(), limit >> 20);
    let (mut text, size) = (String::new(), file.metadata().map_or(0, |metadata| metadata.len()));
    if size <= limit {
        // An empty string on large pages.
        let mut room = crate::memory::zeroed(size as usize + 1, "the file", "give a smaller one")?;
        room.clear();
        text = String::from_utf8(room).unwrap_or_default();
        file.take(limit + 1).read_to_string(&mut text).map_err(unreadable(path))?;
    }
    require!(
        size.max(text.len() as u64) <= limit,
        "{name} is larger than the limit of {mebibytes} MiB",
        "check that it is the right file; large tables go in .npy files"
    );
    Ok(text)
}

/// The file name's extension, in lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
