//! Fixed steps that each path cuts short wherever it would pass over a switch or a thin feature.
//!
//! A step of the grid takes one or more *rounds*. In the first, a path takes the whole step if it may, with the draws
//! that it would have had anyway. If not, it only notes the step's Brownian increments. Each later round takes a part
//! of what is left, with noise from the Brownian bridge to that same end. So cutting keeps a seed's path on the grid, and
//! no path depends on how many rounds the others need.

use itoflow_graph::Input;

use super::layout::{Cut, Path};
use super::recipe::RunInput;
use super::symbols::Symbols;
use super::watching::Watching;
use crate::method::lookout::{Blur, Lookout, next_slack};
use crate::method::{Clock, Noise, Value};

impl<'a> Cut<Value<'a>> {
    pub(super) fn start(now: Value<'a>) -> Self {
        let zero = now.constant(0.0);
        Self { left: zero, increments: zero, stretch_left: zero, stride: zero, slack: now.constant(1.0) }
    }
}

/// The part of a step that one round takes.
pub(super) struct Round<'a> {
    pub clock: Clock<'a>,
    pub noise: Option<Noise<'a>>,
    /// Whether it is taken at all.
    pub is_taken: Value<'a>,
    pub cut: Cut<Value<'a>>,
}

/// In all rounds but the first, the step input is zero. `drawn` is the round's own noise.
pub(super) fn plan_round<'a>(
    symbols: &'a Symbols<'a>,
    lookout: Watching<'a>,
    path: &Path<Value<'a>>,
    cut: &Cut<Value<'a>>,
    drawn: Option<Noise<'a>>,
) -> Round<'a> {
    let whole = symbols.input(Input::Step).abs();
    let is_first = whole.constant(0.0).less(whole);
    let has_ended = path.passage.map_or(whole.constant(0.0), |passage| passage.has_ended().max(passage.is_open()));
    let left = has_ended.select(0.0, cut.left + whole);
    let grid_end = symbols.input(Input::NextTime);
    let start = is_first.select(symbols.input(Input::Time), grid_end - symbols.direction() * left);

    let (size, after) = choose_size(symbols, lookout, start, path.state.x, &Cut { left, ..*cut });
    let is_last = left.at_most(size);
    // A path that is still in an earlier step waits, so that several first rounds can be tried at once.
    let is_taken = whole.constant(0.0).less(left) * is_first.select(is_last * cut.left.equals(0.0), 1.0);
    let step = symbols.direction() * size;
    let clock = Clock { start, step, end: is_last.select(grid_end, start + step), index: None };

    let mut increments = cut.increments;
    let noise = drawn.map(|drawn| {
        let bridged = cut.increments * (size.sqrt() / left) + (1.0 - size / left).sqrt() * drawn.increments;
        increments = is_first.select(whole.sqrt() * drawn.increments, cut.increments - size.sqrt() * bridged);
        Noise { increments: is_first.select(drawn.increments, bridged), ..drawn }
    });
    let keep = |new: Value<'a>, old: Value<'a>| is_taken.select(new, old);
    let cut = Cut {
        left: keep(after.left, left),
        increments,
        stretch_left: keep(after.stretch_left, cut.stretch_left),
        stride: keep(after.stride, cut.stride),
        slack: keep(after.slack, cut.slack),
    };
    Round { clock, noise, is_taken, cut }
}

/// The size of the next part, and what is carried once it has been taken.
///
/// A pulse may be briefer than the step of any grid, and would then be crossed in the same few parts on all of them. So
/// each *stretch* up to the horizon is divided as finely as the grid has been, and its error shrinks with the rest.
fn choose_size<'a>(
    symbols: &'a Symbols<'a>,
    lookout: Watching<'a>,
    t: Value<'a>,
    x: Value<'a>,
    cut: &Cut<Value<'a>>,
) -> (Value<'a>, Cut<Value<'a>>) {
    let epsilon = symbols.precision.epsilon();
    let grid_end = symbols.input(Input::NextTime);
    let grid_step = (grid_end - symbols.input(Input::Time)).abs();
    let blur = Blur::new(epsilon, grid_end.abs() + grid_step, cut.slack);
    let slope = x.drift(t);
    lookout.take_modes(t, x, t.constant(0.0));
    let here = lookout.read(t, x, slope);
    let approach = here.approach(blur);

    let parts = symbols.run_input(RunInput::Parts);
    let is_due = cut.stretch_left.at_most(0.0).max(approach.horizon.less(0.5 * cut.stretch_left));
    let is_brief = approach.horizon.less(parts * grid_step) * (1.0 - approach.is_hop);
    let stretch = is_due.select(is_brief.select(approach.horizon, 0.0), cut.stretch_left);
    let stride = is_due.select(is_brief.select((approach.horizon / parts).max(blur.time), f64::INFINITY), cut.stride);

    // The noise has no say, so that the size depends on nothing that is still to come.
    let tried = cut.left.min(approach.horizon).min(stride);
    let step = symbols.direction() * tried;
    let there = lookout.read(t + step, x + step * slope, slope);
    let size = (tried * here.review(there, tried, blur)).max(blur.time).min(cut.left);

    let is_tiny = size.less(epsilon.sqrt() * grid_step).max(size.at_most(16.0 * blur.time));
    let stretch_left = approach.is_hop.select(0.0, stretch - size);
    (size, Cut { left: cut.left - size, stretch_left, stride, slack: next_slack(cut.slack, is_tiny), ..*cut })
}
