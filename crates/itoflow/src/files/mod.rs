//! Reading what users bring, and writing results that NumPy and pandas open.
//!
//! Only `grid`, `mixture`, `start` and `planned` know what the numbers are for. The rest stand on errors and memory.

mod cells;
mod census;
mod contents;
mod delimited;
mod grid;
mod mixture;
mod npy;
mod numbers;
mod partial;
mod plain;
mod planned;
mod reading;
mod replacement;
mod results;
mod start;
mod table;

pub use mixture::MIXTURE_FORMAT_VERSION;
pub use npy::{NPZ_FORMAT_VERSION, npz_bytes};
pub(crate) use numbers::first_not_finite;
pub use numbers::{parse_count, parse_list, parse_number};
pub(crate) use planned::contents_of;
pub use reading::{extension, read_text, unreadable};
pub use replacement::Replacement;
pub(crate) use results::{ResultFile, Spool};
pub use start::StartFile;
pub use table::Table;
