//! Chooses adaptive steps for any scheme that estimates its error.
//!
//! Each path has its own clock and step size, and every choice is a `select`, so paths can share a vector or a batch
//! without affecting each other.

use super::algebra::Value;
use super::scheme::{Attempt, Embedded, Extent, Trial};
use crate::{Outcome, Precision};

/// A path that has taken this many steps gives up if, at its pace so far, it would need more than the limit.
const PATIENCE: f64 = 1e5;
/// The next step is this share of the one that would just have met the tolerance.
const SAFETY: f64 = 0.85;
const MOST_SHRINKING: f64 = 0.2;
const MOST_GROWTH: f64 = 5.0;

/// The most steps, rejected ones included, that one path may take.
pub(crate) fn max_adaptive_steps(precision: Precision) -> f64 {
    if precision == Precision::F64 { 1e8 } else { 1e7 }
}

/// One path's progress. Times are measured from the start, and are positive in either direction.
///
/// `V` is whatever stands for each part: its extent, its rows in memory, or its value.
#[derive(Clone, Debug)]
pub(crate) struct Walker<V> {
    pub elapsed: V,
    /// The size of the next attempt.
    pub step: V,
    pub attempts: V,
    /// An [`Outcome`]'s number. `Finished` means that nothing is wrong.
    pub outcome: V,
    pub x: V,
    slope: V,
    /// The largest size that each state has had.
    peak: V,
    /// Kept if the states are wanted between steps.
    pub last: Option<LastStep<V>>,
}

/// The last step that was accepted.
#[derive(Clone, Debug)]
pub(crate) struct LastStep<V> {
    pub start: V,
    pub size: V,
    interpolant: Vec<V>,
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
            outcome: f(&self.outcome),
            x: f(&self.x),
            slope: f(&self.slope),
            peak: f(&self.peak),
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
    pub fn extents(scheme: &dyn Embedded, is_dense: bool) -> Self {
        use Extent::{EachState, One};
        let interpolant = vec![EachState; scheme.interpolant_terms()];
        Self {
            elapsed: One,
            step: One,
            attempts: One,
            outcome: One,
            x: EachState,
            slope: EachState,
            peak: EachState,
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
    /// Whether the states are wanted anywhere but at the end.
    pub is_dense: bool,
}

/// A walker after one attempt.
pub(crate) struct Advance<'a> {
    pub walker: Walker<Value<'a>>,
    /// The states and the slope that it tried, for a diagnosis.
    pub tried: [Value<'a>; 2],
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
    pub fn direction(self) -> Value<'a> {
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
        let slope = x.drift(self.from);
        // A first step that is too long costs a few rejections, and one that is too short a few more steps.
        let rate = x.equals(0.0).select(0.0, (slope / x).abs()).largest();
        let step = (rate * span).less(1e12).select(0.03 / (rate + self.fewest_steps() / span), 3e-14 * span);
        let last = self.is_dense.then(|| {
            let mut interpolant = vec![zero; self.scheme.interpolant_terms()];
            interpolant[0] = x;
            LastStep { start: zero, size: zero, interpolant }
        });
        Walker { elapsed: zero, step, attempts: zero, outcome: zero, x, slope, peak: x.abs(), last }
    }

    /// Tries one step, unless the path has reached `until` or has ended.
    pub fn attempt(self, walker: &Walker<Value<'a>>, until: Value<'a>) -> Advance<'a> {
        let is_moving = walker.is_moving(until);
        let end = (walker.elapsed + walker.step).min(self.span());
        let size = end - walker.elapsed;
        let time = |fraction: f64| self.time(if fraction == 1.0 { end } else { walker.elapsed + fraction * size });
        let attempt = self.scheme.attempt(Trial {
            x: walker.x,
            slope: walker.slope,
            step: self.direction() * size,
            time: &time,
            interpolates: self.is_dense,
        });

        let error = self.error(walker, &attempt, size);
        let is_accepted = is_moving.select(error.at_most(1.0), 0.0);
        let keep = |new: Value<'a>, old: Value<'a>| is_accepted.select(new, old);
        let elapsed = keep(end, walker.elapsed);
        let attempts = walker.attempts + is_moving;
        let step = self.next_size(size, error);
        let is_stuck = self.is_too_short(step, elapsed);
        let trouble = self.trouble(is_stuck, error, elapsed, attempts);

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
            outcome: is_moving.select(elapsed.less(self.span()).select(trouble, 0.0), walker.outcome),
            x: keep(attempt.x, walker.x),
            slope: keep(attempt.slope, walker.slope),
            peak: walker.peak.max(walker.x.abs()),
            last,
        };
        Advance { walker, tried: [attempt.x, attempt.slope] }
    }

    /// The attempt's error relative to what is allowed. It is NaN, which rejects the step, if anything is not finite.
    fn error(self, walker: &Walker<Value<'a>>, attempt: &Attempt<'a>, size: Value<'a>) -> Value<'a> {
        let inverse = 1.0 / self.allowed_error(walker, attempt, size);
        let mut relative: Vec<_> = attempt.errors.iter().map(|&error| (error * inverse).abs()).collect();
        relative[0] = relative[0] + (attempt.x + attempt.slope) * 0.0;
        self.scheme.combine_errors(&relative.into_iter().map(Value::largest).collect::<Vec<_>>())
    }

    /// Each state's error is measured against that state's own size, so units do not matter. Three floors keep a
    /// state that is at or near zero from asking for what floating point cannot give.
    fn allowed_error(self, walker: &Walker<Value<'a>>, attempt: &Attempt<'a>, size: Value<'a>) -> Value<'a> {
        let epsilon = self.precision.epsilon();
        let before = walker.x.abs();
        let underflow = if self.precision == Precision::F64 { 1e-280 } else { 1e-30 };
        let cancellation = match attempt.slope.magnitude() {
            Some(terms) => 4.0 * epsilon * size * terms,
            None => epsilon * walker.peak,
        };
        // Time itself is rounded, so a kink where a state is zero can be located no better than this.
        let blur = 512.0 * epsilon * (walker.elapsed + epsilon * self.span());
        let speed = attempt.slope.abs().max(walker.slope.abs());
        let timing = before.at_most(1e-3 * walker.peak).select(blur * speed, 0.0);
        self.tolerance * before.max(attempt.x.abs()) + (cancellation + timing + underflow)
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

    /// The number of the outcome with which a path must give up, or else that of `Finished`.
    fn trouble(self, is_stuck: Value<'a>, error: Value<'a>, elapsed: Value<'a>, attempts: Value<'a>) -> Value<'a> {
        let affordable = max_adaptive_steps(self.precision) * (elapsed / self.span());
        let is_slow = attempts.less(PATIENCE).select(0.0, affordable.less(attempts));
        let why_stuck = error.equals(error).select(Outcome::BlewUp.number(), Outcome::NotFinite.number());
        is_stuck.select(why_stuck, is_slow.select(Outcome::Stiff.number(), Outcome::Finished.number()))
    }

    /// The states at a fraction of the last accepted step.
    pub fn within(self, last: &LastStep<Value<'a>>, fraction: Value<'a>) -> Value<'a> {
        self.scheme.interpolate(&last.interpolant, fraction)
    }

    /// The states at an elapsed time that the path has reached, or NaN if it failed before that.
    pub fn states_at(self, walker: &Walker<Value<'a>>, elapsed: Value<'a>) -> Value<'a> {
        let x = walker.last.as_ref().map_or(walker.x, |last| {
            let between = self.within(last, (elapsed - last.start) / last.size);
            elapsed.less(walker.elapsed).select(between, walker.x)
        });
        walker.elapsed.less(elapsed).select(f64::NAN, x)
    }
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
