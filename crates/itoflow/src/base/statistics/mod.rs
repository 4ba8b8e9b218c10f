//! Streaming statistics whose bits do not depend on how the paths were divided among threads.

mod counters;
mod key;
mod moments;
mod number;
mod quantiles;
mod sketch;
mod sketches;
mod summary;
mod verdict;

pub(crate) use key::key;
pub(crate) use moments::{FlatMoments, LEAF, Moments};
pub(crate) use number::{Number, PARTS, Values};
pub use quantiles::QUANTILE_LEVELS;
pub(crate) use sketch::{CountedBucket, GOLDEN_RATIO, Resolution, Sketch};
pub(crate) use sketches::Sketches;
pub use summary::Summary;
pub(crate) use verdict::Margin;
pub use verdict::{Doubt, ErrorSource, Verdict};
