//! Adaptive stepping. Each path has its own clock and step size, and every choice is a `select`, so paths can share
//! a vector or a batch without affecting each other.

use super::Method;
use super::algebra::Value;
use super::tableau::{Pair, Slopes};
use crate::{Outcome, Precision};

/// A path that has taken this many steps gives up if, at its pace so far, it would need more than the limit.
const PATIENCE: f64 = 1e5;
const SAFETY: f64 = 0.85;

/// The most steps, rejected ones included, that one path may take.
pub fn max_adaptive_steps(precision: Precision) -> f64 {
    if precision == Precision::F64 { 1e8 } else { 1e7 }
}

/// What is the same for all paths.
#[derive(Clone, Copy)]
pub(crate) struct Course<'a> {
    pub method: Method,
    pub precision: Precision,
    pub from: Value<'a>,
    pub to: Value<'a>,
    pub tolerance: Value<'a>,
    /// No step is longer than the span divided by this.
    pub fewest_steps: f64,
    /// Whether the states are wanted anywhere but at the end.
    pub is_dense: bool,
}

impl<'a> Course<'a> {
    fn pair(self) -> &'static Pair {
        self.method.pair().expect("the plan gives only an adaptive method a course")
    }

    fn span(self) -> Value<'a> {
        (self.to - self.from).abs()
    }

    /// Rounding never takes it outside the span.
    pub fn time(self, elapsed: Value<'a>) -> Value<'a> {
        let time = self.from + (self.to - self.from).sign() * elapsed;
        elapsed.less(self.span()).select(time.max(self.from.min(self.to)).min(self.from.max(self.to)), self.to)
    }
}

/// One path's progress. Times are measured from the start, and are positive in either direction.
#[derive(Clone)]
pub(crate) struct Walker<'a> {
    pub elapsed: Value<'a>,
    /// The size of the next attempt.
    pub step: Value<'a>,
    pub attempts: Value<'a>,
    /// An [`Outcome`]'s number. `Finished` means that nothing is wrong.
    pub outcome: Value<'a>,
    /// The start and the size of the last accepted step.
    pub last: [Value<'a>; 2],
    pub x: Value<'a>,
    slope: Value<'a>,
    /// The largest size that each state has had.
    peak: Value<'a>,
    /// The states at the start of the last accepted step, and then the terms of its polynomial.
    dense: Vec<Value<'a>>,
}

/// Positions in [`Walker::pack`].
pub(crate) mod slot {
    pub const ELAPSED: usize = 0;
    pub const STEP: usize = 1;
    pub const ATTEMPTS: usize = 2;
    pub const OUTCOME: usize = 3;
    /// This and all later ones have a value for each state.
    pub const STATES: usize = 6;
}

impl Method {
    /// How many values [`Walker::pack`] gives that have one entry for each state.
    pub(crate) fn walker_vectors(self, is_dense: bool) -> usize {
        3 + self.pair().filter(|_| is_dense).map_or(0, |pair| 4 + pair.dense.len())
    }

    /// The slope at a step's end is the next one's first, so a path takes one more at its very start.
    pub(crate) fn evaluations_per_attempt(self, is_dense: bool) -> u64 {
        self.evaluations_per_step() + self.pair().filter(|_| is_dense).map_or(0, |pair| pair.extra_stages.len() as u64)
    }
}

impl<'a> Walker<'a> {
    pub fn pack(&self) -> Vec<Value<'a>> {
        let scalars = [self.elapsed, self.step, self.attempts, self.outcome, self.last[0], self.last[1]];
        [&scalars[..], &[self.x, self.slope, self.peak], &self.dense].concat()
    }

    pub fn unpack(values: &[Value<'a>]) -> Self {
        let [elapsed, step, attempts, outcome, start, size, x, slope, peak] = std::array::from_fn(|k| values[k]);
        Self { elapsed, step, attempts, outcome, last: [start, size], x, slope, peak, dense: values[9..].to_vec() }
    }

    pub fn start(course: Course<'a>, x: Value<'a>) -> Self {
        let (slope, span, zero) = (x.drift(course.from), course.span(), x.with(0.0));
        // A first step that is too long costs a few rejections, and one that is too short a few more steps.
        let rate = x.equals(0.0).select(0.0, (slope / x).abs()).largest();
        let step = (rate * span).less(1e12).select(0.03 / (rate + course.fewest_steps / span), 3e-14 * span);
        let mut dense = vec![zero; course.method.walker_vectors(course.is_dense) - 3];
        dense.iter_mut().take(1).for_each(|first| *first = x);
        Self { elapsed: zero, step, attempts: zero, outcome: zero, last: [zero; 2], x, slope, peak: x.abs(), dense }
    }

    /// Tries one step, unless the path has reached `until` or has ended. Also returns the states and the slope that it
    /// tried, for a diagnosis.
    pub fn attempt(&self, course: Course<'a>, until: Value<'a>) -> (Self, [Value<'a>; 2]) {
        let (pair, span, x, zero) = (course.pair(), course.span(), self.x, self.x.with(0.0));
        let is_active = self.elapsed.less(until).select(self.outcome.equals(0.0), 0.0);
        let end = (self.elapsed + self.step).min(span);
        let size = end - self.elapsed;
        let time = |when: f64| course.time(if when == 1.0 { end } else { self.elapsed + when * size });
        let mut slopes = Slopes { step: (course.to - course.from).sign() * size, taken: vec![self.slope] };
        slopes.take(&pair.tableau.stages[1..], x, time);
        let next = slopes.added_to(x, pair.tableau.weights);
        let slope = next.drift(time(1.0));
        slopes.taken.push(slope);

        // The sum turns NaN if the new state or slope is not finite, and a NaN rejects the step.
        let inverse = 1.0 / self.allowed_error(course, size, next, slope);
        let norm = |weights| (slopes.added_to(zero, weights) * inverse).abs();
        let mut error = (norm(pair.error) + (next + slope) * 0.0).largest();
        if !pair.rough_error.is_empty() {
            let (fine, rough) = (error.min(1e15), 0.1 * norm(pair.rough_error).largest().min(1e15));
            error = fine * fine / (fine * fine + rough * rough + 1e-30).sqrt();
        }
        let is_accepted = is_active.select(error.at_most(1.0), 0.0);
        // Square roots give the powers 1/8 and 3/16, which are near enough to one over each order.
        let eighth = (error + 1e-16).sqrt().sqrt().sqrt();
        let factor = SAFETY / if pair.rough_error.is_empty() { eighth * eighth.sqrt() } else { eighth };
        let step = (size * zero.with(0.2).less(factor).select(factor.min(5.0), 0.2)).min(span / course.fewest_steps);

        let keep = |new: Value<'a>, old: Value<'a>| is_accepted.select(new, old);
        let (elapsed, attempts) = (keep(end, self.elapsed), self.attempts + is_active);
        let epsilon = course.precision.epsilon();
        let is_stuck = step.less(2.0 * epsilon * (elapsed + epsilon * epsilon * span));
        let limit = max_adaptive_steps(course.precision);
        let is_slow = attempts.less(PATIENCE).select(0.0, (limit * (elapsed / span)).less(attempts));
        let stuck = error.equals(error).select(Outcome::BlewUp.number(), Outcome::NotFinite.number());
        let trouble = is_stuck.select(stuck, is_slow.select(Outcome::Stiff.number(), 0.0));
        let walker = Self {
            // A path that is stuck keeps the step that failed, so that it can be replayed.
            step: is_active.select(is_stuck.select(self.step, step), self.step),
            outcome: is_active.select(elapsed.less(span).select(trouble, 0.0), self.outcome),
            last: if course.is_dense {
                [keep(self.elapsed, self.last[0]), keep(size, self.last[1])]
            } else {
                self.last
            },
            x: keep(next, x),
            slope: keep(slope, self.slope),
            peak: self.peak.max(x.abs()),
            dense: self
                .polynomial(course, slopes, next, time)
                .into_iter()
                .zip(&self.dense)
                .map(|(new, &old)| keep(new, old))
                .collect(),
            elapsed,
            attempts,
        };
        (walker, [next, slope])
    }

    /// Each state's error is measured against that state's own size, so units do not matter. Three floors keep a
    /// state that is at or near zero from asking for what floating point cannot give.
    fn allowed_error(&self, course: Course<'a>, size: Value<'a>, next: Value<'a>, slope: Value<'a>) -> Value<'a> {
        let (epsilon, before, speed) = (course.precision.epsilon(), self.x.abs(), slope.abs().max(self.slope.abs()));
        let underflow = if course.precision == Precision::F64 { 1e-280 } else { 1e-30 };
        let cancellation = slope.magnitude().map_or_else(|| epsilon * self.peak, |terms| 4.0 * epsilon * size * terms);
        // Time itself is rounded, so a kink where a state is zero can be located no better than this.
        let blur = 512.0 * epsilon * (self.elapsed + epsilon * course.span());
        let timing = before.at_most(1e-3 * self.peak).select(blur * speed, 0.0);
        course.tolerance * before.max(next.abs()) + (cancellation + timing + underflow)
    }

    fn polynomial(
        &self,
        course: Course<'a>,
        mut slopes: Slopes<'a>,
        next: Value<'a>,
        time: impl Fn(f64) -> Value<'a>,
    ) -> Vec<Value<'a>> {
        if !course.is_dense {
            return Vec::new();
        }
        let (pair, h, change, last) = (course.pair(), slopes.step, next - self.x, slopes.taken[slopes.taken.len() - 1]);
        slopes.take(pair.extra_stages, self.x, time);
        let cubic = [self.x, change, h * self.slope - change, 2.0 * change - h * (self.slope + last)];
        cubic.into_iter().chain(pair.dense.iter().map(|weights| slopes.added_to(h.with(0.0), weights))).collect()
    }

    /// The states at a fraction of the last accepted step.
    pub fn within_last_step(&self, fraction: Value<'a>) -> Value<'a> {
        let factors = [1.0 - fraction, fraction];
        let inner = self
            .dense
            .iter()
            .enumerate()
            .skip(1)
            .rfold(fraction.with(0.0), |sum, (k, &term)| (sum + term) * factors[k % 2]);
        self.dense[0] + inner
    }

    /// The states at a time that the path has reached, or NaN if it failed before that.
    pub fn at(&self, elapsed: Value<'a>) -> Value<'a> {
        let x = match self.dense.is_empty() {
            true => self.x,
            false => elapsed
                .less(self.elapsed)
                .select(self.within_last_step((elapsed - self.last[0]) / self.last[1]), self.x),
        };
        self.elapsed.less(elapsed).select(f64::NAN, x)
    }
}
