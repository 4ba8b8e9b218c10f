//! Chooses adaptive steps for any scheme that estimates its error.
//!
//! Each path has its own clock and step size, and every choice is a `select`, so paths can share a vector or a batch
//! without affecting each other.

use super::algebra::Value;
use super::lookout::{Blur, Lookout, next_slack};
use super::scheme::{Attempt, Embedded, State, Trial};
use super::walker::{LastStep, Walker, Watch};
use crate::{Outcome, Precision};

/// A path that has taken this many steps gives up if, at its pace so far, it would need more than the limit.
const PATIENCE: f64 = 1e5;
/// It also gives up once the mean of about so many recent steps is below this share of the span.
const MEMORY: f64 = 1e4;
const STANDSTILL: f64 = 1e-10;
/// The next step is this share of the one that would just have met the tolerance.
const SAFETY: f64 = 0.85;
const MOST_SHRINKING: f64 = 0.2;
const MOST_GROWTH: f64 = 5.0;

/// The most steps, rejected ones included, that one path may take.
pub(crate) fn max_adaptive_steps(precision: Precision) -> f64 {
    if precision == Precision::F64 { 1e8 } else { 1e7 }
}

/// What is the same for all paths.
#[derive(Clone, Copy)]
pub(crate) struct Controller<'a> {
    pub scheme: &'a dyn Embedded,
    pub precision: Precision,
    pub from: Value<'a>,
    pub to: Value<'a>,
    pub tolerance: Value<'a>,
    /// Whether the field could hide a pulse or a crossing between the stages of a long step.
    pub can_hide: bool,
    /// Whether nothing is known of the field but its values.
    pub is_opaque: bool,
    /// If the equations have switches or thin features.
    pub lookout: Option<&'a dyn Lookout<'a>>,
    /// Whether the states are wanted anywhere but at the end.
    pub is_dense: bool,
}

/// A walker after one attempt.
pub(crate) struct Advance<'a> {
    pub walker: Walker<Value<'a>>,
    /// The states and the slope that it tried, for a diagnosis.
    pub tried: [Value<'a>; 2],
}

/// A step that has been tried.
struct Tried<'a> {
    /// As an elapsed time.
    end: Value<'a>,
    size: Value<'a>,
    attempt: Attempt<'a>,
}

struct Review<'a> {
    is_accepted: Value<'a>,
    /// Its modes hold only if the step is accepted.
    watch: Watch<Value<'a>>,
}

impl<'a> Controller<'a> {
    fn span(self) -> Value<'a> {
        (self.to - self.from).abs()
    }

    /// No step is longer than the span divided by this.
    fn fewest_steps(self) -> f64 {
        if self.can_hide { 64.0 } else { 4.0 }
    }

    /// 1 if time runs forward, and else -1.
    fn direction(self) -> Value<'a> {
        (self.to - self.from).sign()
    }

    /// Rounding never takes it outside the span.
    pub fn time(self, elapsed: Value<'a>) -> Value<'a> {
        let time = self.from + self.direction() * elapsed;
        let within = time.max(self.from.min(self.to)).min(self.from.max(self.to));
        elapsed.less(self.span()).select(within, self.to)
    }

    pub fn start(self, x: Value<'a>) -> Walker<Value<'a>> {
        let zero = x.constant(0.0);
        let span = self.span();
        let watch = self.lookout.map(|lookout| self.watch_from(lookout, zero, x, zero, x.constant(1.0)));
        let slope = x.drift(self.from);
        // A first step that is too long costs a few rejections, and one that is too short a few more steps.
        let rate = x.equals(0.0).select(0.0, (slope / x).abs()).largest();
        let step = (rate * span).less(1e12).select(0.03 / (rate + self.fewest_steps() / span), 3e-14 * span);
        let last = self.is_dense.then(|| {
            let mut interpolant = vec![zero; self.scheme.interpolant_terms()];
            interpolant[0] = x;
            LastStep { start: zero, size: zero, interpolant }
        });
        Walker {
            elapsed: zero,
            step,
            attempts: zero,
            stride: span,
            outcome: zero,
            state: State { x, carried: Vec::new(), residue: None }.in_precision(self.precision),
            slope,
            peak: x.abs(),
            noise: self.is_opaque.then_some(zero),
            watch,
            last,
        }
    }

    fn blur(self, elapsed: Value<'a>, slack: Value<'a>) -> Blur<'a> {
        let epsilon = self.precision.epsilon();
        Blur::new(epsilon, elapsed + (self.from.abs() + epsilon * self.span()), slack)
    }

    /// Takes new modes at a point that was reached with the `old` ones, and looks ahead from there.
    fn watch_from(
        self,
        lookout: &dyn Lookout<'a>,
        elapsed: Value<'a>,
        x: Value<'a>,
        old: Value<'a>,
        slack: Value<'a>,
    ) -> Watch<Value<'a>> {
        let t = self.time(elapsed);
        let modes = lookout.take_modes(t, x, old);
        Watch { modes, horizon: lookout.read(t, x, x.drift(t)).horizon(self.blur(elapsed, slack)), slack }
    }

    /// Tries one step, unless the path has reached `until` or has ended.
    pub fn attempt(self, walker: &Walker<Value<'a>>, until: Value<'a>) -> Advance<'a> {
        let is_moving = walker.is_moving(until);
        let tried = self.try_step(walker);
        let Tried { end, size, ref attempt, .. } = tried;
        let error = self.error(walker, &tried);
        let mut is_accepted = is_moving.select(error.at_most(1.0), 0.0);
        let mut step = self.next_size(size, error);
        let mut slope = attempt.slope;
        let mut watch = None;
        if let (Some(lookout), Some(before)) = (self.lookout, walker.watch) {
            let review = self.review(lookout, walker, before, &tried, is_accepted);
            is_accepted = review.is_accepted;
            slope = attempt.state.x.drift(self.time(end));
            // A step that the lookout has shortened says little of how long one could be.
            step = (before.horizon.less(walker.step) * size.less(step)).select(step.max(walker.step), step);
            watch = Some(Watch {
                modes: is_accepted.select(review.watch.modes, before.modes),
                horizon: is_moving.select(review.watch.horizon, before.horizon),
                slack: is_moving.select(review.watch.slack, before.slack),
            });
        }

        let keep = |new: Value<'a>, old: Value<'a>| is_accepted.select(new, old);
        let elapsed = keep(end, walker.elapsed);
        let attempts = walker.attempts + is_moving;
        let stride = is_moving.select(walker.stride + (size - walker.stride) * (1.0 / MEMORY), walker.stride);
        let is_stuck = self.is_too_short(step, elapsed);
        let trouble = trouble(is_stuck, self.is_too_slow(elapsed, attempts, stride), error);
        let last = walker.last.as_ref().map(|last| LastStep {
            start: keep(walker.elapsed, last.start),
            size: keep(size, last.size),
            interpolant: attempt.interpolant.iter().zip(&last.interpolant).map(|(&new, &old)| keep(new, old)).collect(),
        });
        let walker = Walker {
            elapsed,
            // A path that is stuck keeps the step that failed, so that it can be replayed.
            step: is_moving.select(is_stuck.select(walker.step, step), walker.step),
            attempts,
            stride,
            outcome: is_moving.select(elapsed.less(self.span()).select(trouble, 0.0), walker.outcome),
            state: attempt.state.clone().where_else(is_accepted, &walker.state),
            slope: keep(slope, walker.slope),
            peak: walker.peak.max(walker.state.x.abs()),
            noise: walker.noise.map(|noise| is_moving.select(next_noise(noise, walker, &tried, error), noise)),
            watch,
            last,
        };
        Advance { walker, tried: [attempt.state.x, attempt.slope] }
    }

    fn try_step(self, walker: &Walker<Value<'a>>) -> Tried<'a> {
        let mut wanted = walker.step;
        if let (Some(lookout), Some(watch)) = (self.lookout, walker.watch) {
            lookout.hold(watch.modes);
            wanted = wanted.min(watch.horizon);
        }
        let end = (walker.elapsed + wanted).min(self.span());
        let size = end - walker.elapsed;
        let time = |fraction: f64| self.time(if fraction == 1.0 { end } else { walker.elapsed + fraction * size });
        let attempt = self.scheme.attempt(Trial {
            state: walker.state.clone(),
            slope: walker.slope,
            step: self.direction() * size,
            time: &time,
            interpolates: self.is_dense,
        });
        Tried { end, size, attempt }
    }

    /// Whether a step that `meets_tolerance` has passed over nothing, and what to watch for next either way.
    fn review(
        self,
        lookout: &dyn Lookout<'a>,
        walker: &Walker<Value<'a>>,
        before: Watch<Value<'a>>,
        &Tried { end, size, ref attempt }: &Tried<'a>,
        meets_tolerance: Value<'a>,
    ) -> Review<'a> {
        let blur = self.blur(end, before.slack);
        let here = lookout.read(self.time(walker.elapsed), walker.state.x, walker.slope);
        let share = here.review(lookout.read(self.time(end), attempt.state.x, attempt.slope), size, blur);
        let goes_too_far = share.less(1.0);
        let is_accepted = goes_too_far.select(0.0, meets_tolerance);

        let is_tiny = size.less(self.precision.epsilon().sqrt() * walker.step);
        let slack = next_slack(before.slack, goes_too_far.max(is_tiny));
        let after = self.watch_from(lookout, end, attempt.state.x, before.modes, slack);
        let shortened = (share * size).max(self.blur(walker.elapsed, slack).time);
        let horizon = is_accepted.select(after.horizon, goes_too_far.select(shortened, before.horizon));
        Review { is_accepted, watch: Watch { horizon, ..after } }
    }

    /// The attempt's error relative to what is allowed. It is NaN, which rejects the step, if anything is not finite.
    fn error(self, walker: &Walker<Value<'a>>, tried: &Tried<'a>) -> Value<'a> {
        let attempt = &tried.attempt;
        let inverse = 1.0 / self.allowed_error(walker, tried);
        let mut relative: Vec<_> = attempt.errors.iter().map(|&error| (error * inverse).abs()).collect();
        relative[0] = relative[0] + (attempt.state.x + attempt.slope) * 0.0;
        self.scheme.combine_errors(&relative.into_iter().map(Value::largest).collect::<Vec<_>>())
    }

    /// Each state's error is measured against that state's own size, so units do not matter. Three floors keep a
    /// state that is at or near zero from asking for what floating point cannot give.
    fn allowed_error(self, walker: &Walker<Value<'a>>, &Tried { size, ref attempt, .. }: &Tried<'a>) -> Value<'a> {
        let epsilon = self.precision.epsilon();
        let before = walker.state.x.abs();
        let underflow = if self.precision == Precision::F64 { 1e-280 } else { 1e-30 };
        let cancellation = match (walker.noise, attempt.slope.magnitude()) {
            (None, Some(terms)) => 4.0 * epsilon * size * terms,
            (noise, _) => (size * noise.unwrap_or(size.constant(0.0))).min(epsilon * walker.peak),
        };
        // Time itself is rounded, so a kink where a state is zero can be located no better than this.
        let blur = 512.0 * epsilon * (walker.elapsed + epsilon * self.span());
        let speed = attempt.slope.abs().max(walker.slope.abs());
        let timing = before.at_most(1e-3 * walker.peak).select(blur * speed, 0.0);
        self.tolerance * before.max(attempt.state.x.abs()) + (cancellation + timing + underflow)
    }

    fn next_size(self, size: Value<'a>, error: Value<'a>) -> Value<'a> {
        let factor = SAFETY / approximate_root(error + 1e-16, self.scheme.error_order());
        // Written so that an error of NaN shrinks the step.
        let factor = size.constant(MOST_SHRINKING).less(factor).select(factor.min(MOST_GROWTH), MOST_SHRINKING);
        (size * factor).min(self.span() / self.fewest_steps())
    }

    /// Whether a step would be lost in the rounding of time.
    fn is_too_short(self, step: Value<'a>, elapsed: Value<'a>) -> Value<'a> {
        let epsilon = self.precision.epsilon();
        step.less(2.0 * epsilon * (elapsed + epsilon * epsilon * self.span()))
    }

    /// Whether a path would never finish, at its pace so far or at that of late.
    fn is_too_slow(self, elapsed: Value<'a>, attempts: Value<'a>, stride: Value<'a>) -> Value<'a> {
        let affordable = max_adaptive_steps(self.precision) * (elapsed / self.span());
        let is_behind = attempts.less(PATIENCE).select(0.0, affordable.less(attempts));
        is_behind.max(stride.less(STANDSTILL * self.span()))
    }

    /// The states at a fraction of the last accepted step.
    fn within(self, last: &LastStep<Value<'a>>, fraction: Value<'a>) -> Value<'a> {
        self.scheme.interpolate(&last.interpolant, fraction)
    }

    /// The states at an elapsed time that the path has reached, or NaN if it failed before that.
    pub fn states_at(self, walker: &Walker<Value<'a>>, elapsed: Value<'a>) -> Value<'a> {
        let x = walker.last.as_ref().map_or(walker.state.x, |last| {
            let between = self.within(last, (elapsed - last.start) / last.size);
            elapsed.less(walker.elapsed).select(between, walker.state.x)
        });
        walker.elapsed.less(elapsed).select(f64::NAN, x)
    }
}

/// The number of the outcome with which a path must give up, or else that of `Finished`.
fn trouble<'a>(is_stuck: Value<'a>, is_slow: Value<'a>, error: Value<'a>) -> Value<'a> {
    let why_stuck = error.equals(error).select(Outcome::BlewUp.number(), Outcome::NotFinite.number());
    is_stuck.select(why_stuck, is_slow.select(Outcome::Stiff.number(), Outcome::Finished.number()))
}

/// An opaque field does not show how its terms cancel. But a smooth slope never fails a step in which its state barely
/// moves, so the error of such a step is taken for rounding. That is soon forgotten, since the state may go on shrinking.
fn next_noise<'a>(noise: Value<'a>, walker: &Walker<Value<'a>>, tried: &Tried<'a>, error: Value<'a>) -> Value<'a> {
    let barely_moves = (tried.size * walker.slope.abs()).at_most(1e-3 * walker.state.x.abs());
    let seen = barely_moves.select(64.0 * tried.attempt.errors[0].abs() / tried.size, 0.0);
    error.at_most(1.0).select(0.85 * noise, noise.less(seen).select(seen, noise))
}

/// `value` to the number of sixteenths that is nearest to `1/order`. Square roots are far cheaper than a power.
fn approximate_root(value: Value, order: u32) -> Value {
    let sixteenths = (16.0 / f64::from(order)).round().clamp(1.0, 15.0) as u32;
    let mut root = value;
    let mut product = value.constant(1.0);
    for bit in (sixteenths.trailing_zeros()..4).rev() {
        root = root.sqrt();
        if sixteenths & (1 << bit) != 0 {
            product = product * root;
        }
    }
    product
}
