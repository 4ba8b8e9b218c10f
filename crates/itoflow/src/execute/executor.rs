//! What the ensemble asks of paths, wherever they run.

use std::ops::Range;
use std::sync::Mutex;

use super::block::Block;
use super::tally::{Checked, Tally};
use super::trace::Trace;
use crate::base::statistics::{Moments, Sketch};
use crate::{Outcome, Result};

/// Some paths of a plan on their way through its grid. They are at their start when it is made.
pub(crate) trait Executor {
    /// Takes the paths to a point of the grid, which may be where they are.
    fn advance(&mut self, until: u64) -> Result<()>;

    /// Brings the observables up to date with the states.
    fn observe(&mut self, time: f64) -> Result<()>;

    /// Notes the paths that have a value that is not finite.
    fn mark_failures(&mut self, checked: Checked) -> Result<()>;

    /// How the paths have fared so far.
    fn tally(&mut self) -> Result<Tally>;

    /// The same for each path. It may be empty if all finished.
    fn outcomes(&mut self) -> Result<Vec<Outcome>>;
}

/// An executor whose values are rows of the engine's own.
pub(crate) trait Tiled<T>: Executor {
    /// A block on the host that holds at least these rows as they are now.
    fn view(&mut self, rows: Range<u64>) -> Result<&Block<T>>;

    /// A quantity's moments, with its values counted into the sketch, if that can be done without viewing them.
    fn summarise_in_place(&mut self, _quantity: usize, _sketch: &Mutex<Sketch>) -> Result<Option<Moments>> {
        Ok(None)
    }

    /// Goes from a save through the next few at once, but not past the step `limit`, if that is quicker.
    fn trace(&mut self, _limit: u64) -> Result<Option<&Trace<T>>> {
        Ok(None)
    }
}
