//! What every reader starts with: a file's kind, its text, and the error if it cannot be opened.

use std::io::Read;
use std::path::Path;

use crate::base::memory::zeroed;
use crate::{Error, Result, require};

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
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut text = String::new();
    if size <= limit {
        // An empty string on large pages.
        let mut room = zeroed(size as usize + 1, "the file", "give a smaller one")?;
        room.clear();
        text = String::from_utf8(room).unwrap_or_default();
        file.take(limit + 1).read_to_string(&mut text).map_err(unreadable(path))?;
    }
    let name = path.display();
    let mebibytes = limit >> 20;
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
