//! The one loop that takes paths from save to save, wherever they run.

use crate::Result;
use crate::base::saves::Timeline;
use crate::execute::{Checked, Executor, Tally};

/// Takes what is wanted of some paths as they go.
pub(crate) trait Keeper<E> {
    /// The paths are at this save, with their observables up to date and their failures marked. Returns how many more
    /// saves it has taken them through and kept by itself.
    fn save(&mut self, save: usize, paths: &mut E) -> Result<usize>;

    /// The next step at which it wants a glimpse.
    fn next_glimpse(&self) -> Option<u64> {
        None
    }

    /// The paths are at that step, with their observables up to date.
    fn glimpse(&mut self, _paths: &mut E) -> Result<()> {
        Ok(())
    }
}

/// Takes paths from their start to the end of the grid.
pub(crate) fn follow<E: Executor>(timeline: &Timeline, paths: &mut E, keeper: &mut impl Keeper<E>) -> Result<Tally> {
    let mut save = 0;
    while save < timeline.saves() {
        advance(timeline, paths, keeper, timeline.save_step(save))?;
        paths.observe(timeline.save_time(save))?;
        paths.mark_failures(Checked::StatesAndObservables)?;
        save += 1 + keeper.save(save, paths)?;
    }
    if timeline.save_step(save - 1) < timeline.steps() {
        advance(timeline, paths, keeper, timeline.steps())?;
        paths.mark_failures(Checked::States)?;
    }
    paths.tally()
}

/// Stops on the way wherever a glimpse is due.
fn advance<E: Executor>(timeline: &Timeline, paths: &mut E, keeper: &mut impl Keeper<E>, until: u64) -> Result<()> {
    while let Some(step) = keeper.next_glimpse().filter(|&step| step <= until) {
        paths.advance(step)?;
        paths.observe(timeline.grid.time(step))?;
        keeper.glimpse(paths)?;
    }
    paths.advance(until)
}
