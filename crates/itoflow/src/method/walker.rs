//! What a path carries from one adaptive step to the next.

use super::algebra::Value;
use super::scheme::{Embedded, Extent, State};
use crate::{Outcome, Precision};

/// One path's progress. Times are measured from the start, and are positive in either direction.
///
/// `V` is whatever stands for each part: its extent, its rows in memory, or its value.
#[derive(Clone, Debug)]
pub(crate) struct Walker<V> {
    pub elapsed: V,
    /// The size that the tolerance allows the next attempt.
    pub step: V,
    pub attempts: V,
    /// The mean size of recent attempts.
    pub(super) stride: V,
    /// An [`Outcome`]'s number. `Finished` means that nothing is wrong.
    pub outcome: V,
    pub state: State<V>,
    pub(super) slope: V,
    /// The largest size that each state has had.
    pub(super) peak: V,
    /// For an opaque field, how much of each slope has lately been seen to be rounding.
    pub(super) noise: Option<V>,
    /// If the equations have switches or thin features.
    pub watch: Option<Watch<V>>,
    /// Kept if the states are wanted between steps.
    pub last: Option<LastStep<V>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Watch<V> {
    pub(super) modes: V,
    /// The size that the lookout allows the next attempt.
    pub horizon: V,
    pub(super) slack: V,
}

impl<V> Watch<V> {
    fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> Watch<W> {
        Watch { modes: f(&self.modes), horizon: f(&self.horizon), slack: f(&self.slack) }
    }
}

/// The last step that was accepted.
#[derive(Clone, Debug)]
pub(crate) struct LastStep<V> {
    pub start: V,
    pub size: V,
    pub(super) interpolant: Vec<V>,
}

impl<V> LastStep<V> {
    fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> LastStep<W> {
        LastStep { start: f(&self.start), size: f(&self.size), interpolant: self.interpolant.iter().map(f).collect() }
    }
}

impl<V> Walker<V> {
    pub fn map<W>(&self, f: &mut impl FnMut(&V) -> W) -> Walker<W> {
        Walker {
            elapsed: f(&self.elapsed),
            step: f(&self.step),
            attempts: f(&self.attempts),
            stride: f(&self.stride),
            outcome: f(&self.outcome),
            state: self.state.map(f),
            slope: f(&self.slope),
            peak: f(&self.peak),
            noise: self.noise.as_ref().map(&mut *f),
            watch: self.watch.as_ref().map(|watch| watch.map(f)),
            last: self.last.as_ref().map(|last| last.map(f)),
        }
    }
}

/// The parts of a walker that reports read.
#[derive(Clone, Copy)]
pub(crate) enum WalkerPart {
    Elapsed,
    Step,
    Attempts,
    Outcome,
}

impl WalkerPart {
    pub fn of<V>(self, walker: &Walker<V>) -> &V {
        match self {
            Self::Elapsed => &walker.elapsed,
            Self::Step => &walker.step,
            Self::Attempts => &walker.attempts,
            Self::Outcome => &walker.outcome,
        }
    }
}

impl Walker<Extent> {
    /// For compiled equations, with so many modes if they are watched.
    pub fn extents(scheme: &dyn Embedded, precision: Precision, is_dense: bool, modes: Option<usize>) -> Self {
        use Extent::{EachState, One};
        let interpolant = vec![EachState; scheme.interpolant_terms()];
        Self {
            elapsed: One,
            step: One,
            attempts: One,
            stride: One,
            outcome: One,
            state: State::extents(Vec::new(), precision),
            slope: EachState,
            peak: EachState,
            noise: None,
            watch: modes.map(|count| Watch { modes: Extent::Count(count), horizon: One, slack: One }),
            last: is_dense.then_some(LastStep { start: One, size: One, interpolant }),
        }
    }
}

impl<'a> Walker<Value<'a>> {
    /// Whether it has neither ended nor reached this elapsed time.
    pub fn is_moving(&self, until: Value<'a>) -> Value<'a> {
        self.elapsed.less(until).select(self.outcome.equals(Outcome::Finished.number()), 0.0)
    }
}
