//! The levels that a sampler passes, and what all samplers do at them.

use itoflow::Result;
use itoflow::arrays::{Arrays, March};
use itoflow::scheme::{Clock, Extent, Needs, Scheme, Value};

use crate::diffusion::path::{Conversion, Path, Prediction};
use crate::diffusion::schedule::Level;

/// A grid on a path.
#[derive(Clone)]
pub(crate) struct Course<'p> {
    pub path: &'p Path,
    /// The start of each step, and then the path's end.
    pub levels: Vec<Level>,
}

/// One step of a [`Course`].
#[derive(Clone, Copy)]
pub(crate) struct Leg {
    pub index: usize,
    pub from: Level,
    pub to: Level,
    pub is_last: bool,
}

impl Leg {
    /// The change in `λ`, which is infinite at either end of the path.
    pub fn h(self) -> f64 {
        self.to.log_snr() - self.from.log_snr()
    }

    /// `e^{−h}`.
    pub fn decay(self) -> f64 {
        self.from.alpha * self.to.sigma / (self.from.sigma * self.to.alpha)
    }
}

impl Course<'_> {
    pub fn steps(&self) -> usize {
        self.levels.len() - 1
    }

    /// The step that a scheme is asked to take.
    pub fn leg(&self, clock: Clock) -> Leg {
        self.leg_at(clock.index.expect("a scheme that needs the step's index is given it"))
    }

    /// The step before, unless this is the first.
    pub fn before(&self, leg: Leg) -> Option<Leg> {
        leg.index.checked_sub(1).map(|index| self.leg_at(index))
    }

    pub fn leg_at(&self, index: usize) -> Leg {
        Leg { index, from: self.levels[index], to: self.levels[index + 1], is_last: index + 1 == self.steps() }
    }

    /// What standard normal noise is multiplied by to give the first state.
    pub fn start_scale(&self) -> f64 {
        self.path.start_scale(self.levels[0])
    }

    /// Sets out from standard normal noise. The march's time counts steps.
    pub fn begin<'a, A: Arrays>(&self, scheme: &'a dyn Scheme, arrays: &'a A, noise: A::Array) -> Result<March<'a, A>> {
        let start = arrays.sum(&[(self.start_scale(), noise)])?;
        March::begin(arrays, scheme, 0.0, start)
    }

    /// Calls the network, and gives the data that it predicts.
    pub fn data<'a>(&self, level: Level, x: Value<'a>) -> Value<'a> {
        let Conversion { on_x, on_output } = self.path.conversion(Prediction::Data, level);
        let output = x.drift(x.constant(level.time));
        x.sum([output.times(on_output, 1.0), x.times(on_x, 1.0)])
    }
}

/// Of a sampler that remembers so many arrays.
pub(super) fn remembering(arrays: usize) -> Needs {
    Needs { carried: vec![Extent::EachState; arrays], step_index: true, ..Needs::default() }
}
