//! Tables and arrays in files. Nothing here knows what the numbers are for.

pub(crate) mod cells;
mod census;
mod contents;
mod delimited;
mod npy;
mod partial;
mod plain;
mod reading;
mod replacement;
mod results;
mod table;

pub(crate) use contents::{Contents, Parameter};
pub use npy::{NPZ_FORMAT_VERSION, npz_bytes};
pub use reading::{extension, read_text, unreadable};
pub use replacement::Replacement;
pub(crate) use results::{ResultFile, Spool};
pub use table::Table;
