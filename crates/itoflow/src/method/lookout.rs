//! Keeps a step from passing over a switch or a thin feature. Adaptive steps and cut steps both use it.
//!
//! Before a step, each margin's rate predicts when it will run out, and the step is aimed there: that is Newton's method,
//! so a few steps land on a switch to within rounding, and one does if the margin is linear in time. After the step, a
//! second reading tells whether it went too far after all, and by how much.

use super::algebra::Value;

/// A feature's room may be overstepped by this factor, since the step was sized by the pace at its start.
const LENIENCE: f64 = 3.0;

/// The equations' own account of what lies ahead.
pub(crate) trait Lookout<'a> {
    /// Takes the modes at a point that was reached with the `old` ones, and holds the drift to them from now on.
    fn take_modes(&self, t: Value<'a>, x: Value<'a>, old: Value<'a>) -> Value<'a>;

    /// Holds the drift to these modes.
    fn hold(&self, modes: Value<'a>);

    /// At a point that the path passes with this slope, under the modes that are held.
    fn read(&self, t: Value<'a>, x: Value<'a>, slope: Value<'a>) -> Reading<'a>;
}

/// Rates are by elapsed time, whichever way the run goes.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    /// These three have one number for each margin.
    pub margins: Value<'a>,
    pub rates: Value<'a>,
    /// How large each margin's terms are.
    pub sizes: Value<'a>,
    /// For each feature, one over the longest step that would still see it.
    pub paces: Value<'a>,
}

/// How finely a path can tell places apart at some time.
#[derive(Clone, Copy)]
pub(crate) struct Blur<'a> {
    /// Relative to a margin's terms.
    relative: Value<'a>,
    /// In time. No step is shorter.
    pub time: Value<'a>,
}

impl<'a> Blur<'a> {
    /// `clock` is the size of the times that are involved. `slack` is 1 unless the path is failing to get on.
    pub fn new(epsilon: f64, clock: Value<'a>, slack: Value<'a>) -> Self {
        let relative = epsilon * slack;
        Self { relative, time: relative * clock }
    }
}

/// A margin may be rounded far worse than its size suggests, or only touch zero. So the slack doubles for as long as a
/// path is `stalled`, which ends any such search within as many steps as a float has bits.
pub(crate) fn next_slack<'a>(slack: Value<'a>, stalled: Value<'a>) -> Value<'a> {
    stalled.select(2.0 * slack, 1.0)
}

/// The longest next step for a scheme that cannot hold the modes. It goes up to a switch, and then hops over.
pub(crate) struct Approach<'a> {
    pub horizon: Value<'a>,
    pub is_hop: Value<'a>,
}

impl<'a> Reading<'a> {
    /// How far each margin is from zero by rounding alone.
    fn widths(self, blur: Blur<'a>) -> Value<'a> {
        2.0 * (blur.relative * self.sizes + blur.time * self.rates.abs())
    }

    /// One over the time until the first margin has fallen by its `room`.
    fn pace(self, room: Value<'a>) -> Value<'a> {
        largest_positive(self.rates.less(0.0).select((0.0 - self.rates) / room, 0.0))
    }

    /// The longest next step, which ends just past the nearest switch.
    pub fn horizon(self, blur: Blur<'a>) -> Value<'a> {
        let to_switch = self.pace(self.margins.max(0.0) + 0.5 * self.widths(blur));
        (1.0 / to_switch.max(largest_positive(self.paces))).max(blur.time)
    }

    pub fn approach(self, blur: Blur<'a>) -> Approach<'a> {
        let width = self.widths(blur);
        let is_near = self.margins.at_most(2.0 * width);
        let hopping = self.pace(is_near.select(self.margins.max(0.0) + width, f64::INFINITY));
        let nearing = self.pace(is_near.select(f64::INFINITY, self.margins - width)).max(largest_positive(self.paces));
        Approach { horizon: (1.0 / hopping.max(nearing)).max(blur.time), is_hop: nearing.less(hopping) }
    }

    /// The share of a step from here to `end` that may be kept, which is 1 if it has passed over nothing.
    pub fn review(self, end: Self, size: Value<'a>, blur: Blur<'a>) -> Value<'a> {
        let width = self.widths(blur).max(end.widths(blur));
        // A path that leaves a surface along which it slid may have drifted a little to the wrong side.
        let lowest = self.margins.min(0.0) - 2.0 * width;
        let crossing = end.margins.less(lowest).select(self.overshoot(end, size, 0.5 * width), 0.0);
        // The cubic through both ends stays above its control points, and the horizon has seen to the first of those.
        let may_have_dipped = (end.margins - size * end.rates * (1.0 / 3.0)).less(lowest);
        let for_switches = largest_positive(may_have_dipped.select(crossing.max(2.0), crossing));
        let for_features = (size * largest_positive(end.paces)).at_most(LENIENCE).select(1.0, 2.0);
        size.at_most(2.0 * blur.time).select(1.0, 1.0 / for_switches.max(for_features))
    }

    /// How many times too long a step was, if it should have ended where each margin is `beyond` zero.
    ///
    /// A margin that outran its tangent is concave, so its chord falls short of the switch, as is wanted. From near the
    /// top of an arc it falls far short, and most of the way along the parabola is better.
    fn overshoot(self, end: Self, size: Value<'a>, beyond: Value<'a>) -> Value<'a> {
        let height = self.margins.max(0.0) + beyond;
        let fall = self.margins - end.margins;
        let rise = size * self.rates;
        let bend = fall + rise;
        let root = (rise * rise + 4.0 * bend * height).sqrt();
        let by_parabola = 1.1 * rise.less(0.0).select((root - rise) / (2.0 * height), 2.0 * bend / (rise + root));
        let by_chord = fall / height;
        by_parabola.less(by_chord).select(by_parabola.max(1.1), by_chord)
    }
}

/// A margin that is not a number belongs to a branch that is not taken, and counts for nothing.
fn largest_positive(values: Value) -> Value {
    values.constant(0.0).less(values).select(values, 0.0).largest()
}
