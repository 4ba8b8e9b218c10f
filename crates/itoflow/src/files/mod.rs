//! Reading what users bring, and writing results that NumPy and pandas open.

mod grid;
mod mixture;
mod start;

pub use self::mixture::MIXTURE_FORMAT_VERSION;
pub use self::start::StartFile;
pub use crate::base::numbers::{parse_count, parse_list, parse_number};
pub use crate::storage::{NPZ_FORMAT_VERSION, Replacement, Table, extension, npz_bytes, read_text, unreadable};
