//! `stop when` and `reflect`.
//!
//! Between two grid points a gap is nearly a Brownian bridge, whose lowest point can be drawn exactly from one
//! exponential variate. That catches the crossings that the grid points miss. An ODE's crossing is found by bisection.

use itoflow_graph::{BarrierKind, Input};

use super::symbols::Symbols;
use crate::Outcome;
use crate::method::adaptive::{Course, Walker};
use crate::method::{Clock, Value};

pub(super) const PASSAGE_ROWS: usize = 5;
/// The positions of [`Passage::time`] and [`Passage::width`] among those rows.
pub(super) const TIME_ROW: usize = 0;
pub(super) const WIDTH_ROW: usize = 2;
/// An adaptive step is searched for a crossing at so many points.
const PROBES: usize = 8;

/// When a path stops.
#[derive(Clone, Copy)]
pub(super) struct Passage<'a> {
    /// Infinite until it does.
    pub time: Value<'a>,
    /// The bracket around a crossing that is still to be located, in fractions of a step. Its width is zero if there is none.
    pub low: Value<'a>,
    pub width: Value<'a>,
    /// The start and the size of that step. Once the crossing is located, the start is moved to it.
    pub start: Value<'a>,
    pub step: Value<'a>,
}

impl<'a> Passage<'a> {
    pub fn pack(&self) -> [Value<'a>; PASSAGE_ROWS] {
        [self.time, self.low, self.width, self.start, self.step]
    }

    pub fn unpack([time, low, width, start, step]: [Value<'a>; PASSAGE_ROWS]) -> Self {
        Self { time, low, width, start, step }
    }

    pub fn start(now: Value<'a>, has_crossed: Value<'a>) -> Self {
        Self { time: has_crossed.select(now, f64::INFINITY), ..Self::unpack([now.with(0.0); PASSAGE_ROWS]) }
    }

    pub fn is_open(self) -> Value<'a> {
        self.width.with(0.0).less(self.width)
    }

    pub fn has_ended(self) -> Value<'a> {
        self.time.less(f64::INFINITY)
    }

    fn opened(self, now: Value<'a>, [low, width, start, step]: [Value<'a>; 4]) -> Self {
        let [low, width, start, step] = [(low, self.low), (width, self.width), (start, self.start), (step, self.step)]
            .map(|(new, old)| now.select(new, old));
        Self { low, width, start, step, ..self }
    }

    /// Given whether the path has crossed by the bracket's middle.
    pub fn halved(self, has_crossed: Value<'a>) -> Self {
        Self { low: has_crossed.select(self.low, self.low + self.width * 0.5), width: self.width * 0.5, ..self }
    }

    pub fn located(self, time: Value<'a>, fraction: Value<'a>) -> Self {
        let start = self.is_open().select(self.start + fraction * self.step, self.start);
        Self { time: self.is_open().select(time, self.time), start, width: time.with(0.0), ..self }
    }
}

impl Symbols<'_> {
    /// Positive on the side where paths run.
    fn gap<'a>(&'a self, barrier: usize, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        self.evaluate([Some(self.equations.barriers[barrier].gap)], t, x)
    }

    fn stops(&self) -> impl Iterator<Item = usize> {
        (0..self.equations.barriers.len()).filter(|&k| self.equations.barriers[k].kind == BarrierKind::Stop)
    }

    /// Each wall's number, its state, and the direction in which it pushes.
    fn walls(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.equations.barriers.iter().enumerate().filter_map(|(k, barrier)| match barrier.kind {
            BarrierKind::Wall { state, is_below } => Some((k, state, if is_below { 1.0 } else { -1.0 })),
            BarrierKind::Stop => None,
        })
    }

    pub(super) fn has_crossed<'a>(&'a self, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        self.stops().fold(x.with(0.0), |any, k| self.gap(k, t, x).at_most(0.0).select(1.0, any))
    }

    pub(super) fn is_beyond_a_wall<'a>(&'a self, t: Value<'a>, x: Value<'a>) -> Option<Value<'a>> {
        self.walls().map(|(k, ..)| self.gap(k, t, x).less(0.0)).reduce(Value::max)
    }

    pub(super) fn clamp_to_walls<'a>(&'a self, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        let x = self.copy(x);
        for (k, state, push) in self.walls() {
            let own = self.component(x, state);
            self.replace_component(x, state, x.with(0.0));
            let level = self.gap(k, t, x) * -push;
            self.replace_component(x, state, if push > 0.0 { own.max(level) } else { own.min(level) });
        }
        x
    }

    /// An adaptive path that rests on a wall loses the part of its slope that points into it.
    pub(super) fn slide_along_walls<'a>(&'a self, t: Value<'a>, x: Value<'a>, slope: Value<'a>) -> Value<'a> {
        let direction =
            (self.setting(super::symbols::Setting::To) - self.setting(super::symbols::Setting::From)).sign();
        let slope = self.copy(slope);
        for (k, state, push) in self.walls() {
            let own = self.component(slope, state);
            let is_blocked = self.gap(k, t, x).at_most(0.0) * (own * (direction * push)).less(0.0);
            self.replace_component(slope, state, is_blocked.select(0.0, own));
        }
        slope
    }

    /// The gap's variance over the step, times an exponential variate of mean 2.
    fn reach<'a>(&'a self, barrier: usize, clock: Clock<'a>, x: Value<'a>) -> Value<'a> {
        let Some(variance) = self.derived.barrier_noises[barrier].variance else { return x.with(0.0) };
        let [a, b] = [0, 1].map(|k| self.input(Input::Noise((self.key.draws.for_method() + 2 * barrier + k) as u32)));
        self.evaluate([Some(variance)], clock.start, x) * clock.step.abs() * (a * a + b * b)
    }

    /// A fixed step from `x` that would freely have ended at `next`.
    pub(super) fn meet_barriers<'a>(
        &'a self,
        clock: Clock<'a>,
        x: Value<'a>,
        next: Value<'a>,
        passage: Option<Passage<'a>>,
    ) -> (Value<'a>, Option<Passage<'a>>) {
        let next = self.copy(next);
        for (k, state, push) in self.walls() {
            // Lépingle (1995): the wall pushes by as much as the free path went through it.
            let (before, after) = (self.gap(k, clock.start, x), self.gap(k, clock.end, next));
            let lowest =
                0.5 * (before + after - ((after - before) * (after - before) + self.reach(k, clock, x)).sqrt());
            self.replace_component(next, state, self.component(next, state) - lowest.min(0.0) * push);
        }
        let next = self.clamp_to_walls(clock.end, next);
        let Some(passage) = passage else { return (next, None) };
        if self.key.draws.noises == 0 {
            let is_idle = passage.has_ended().max(passage.is_open());
            let crosses = is_idle.select(0.0, self.has_crossed(clock.end, next));
            let opened = passage.opened(crosses, [x.with(0.0), x.with(1.0), clock.start, clock.step]);
            return (is_idle.max(crosses).select(x, next), Some(opened));
        }
        let (mut earliest, mut end) = (x.with(2.0), next);
        for k in self.stops() {
            let (before, after) = (self.gap(k, clock.start, x), self.gap(k, clock.end, next));
            let fraction = before / (before + after.abs());
            let is_first = (4.0 * before * after).at_most(self.reach(k, clock, x)) * fraction.less(earliest);
            let point = self.onto_barrier(k, clock.start + fraction * clock.step, x + fraction * (next - x));
            (earliest, end) = (is_first.select(fraction, earliest), is_first.select(point, end));
        }
        let time = earliest.at_most(1.0).select(clock.start + earliest * clock.step, f64::INFINITY);
        (
            passage.has_ended().select(x, end),
            Some(Passage { time: passage.has_ended().select(passage.time, time), ..passage }),
        )
    }

    /// Where the noise would most likely have taken `x` in order to close the gap.
    fn onto_barrier<'a>(&'a self, barrier: usize, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        let noise = &self.derived.barrier_noises[barrier];
        let (variance, covariances) = (
            self.evaluate([noise.variance], t, x),
            self.evaluate((0..self.equations.states.len()).map(|k| noise.covariances.get(&k).copied()), t, x),
        );
        x.with(0.0).less(variance).select(x - covariances * (self.gap(barrier, t, x) / variance), x)
    }

    /// Halts a walker whose last step holds a crossing.
    pub(super) fn watch_walker<'a>(
        &'a self,
        course: Course<'a>,
        walker: &mut Walker<'a>,
        passage: Passage<'a>,
    ) -> Passage<'a> {
        let ([start, step], width) = (walker.last, (PROBES as f64).recip());
        let low = (0..PROBES).rev().map(|probe| probe as f64 * width).fold(start.with(1.0), |later, low| {
            let point = walker.within_last_step(start.with(low + width));
            self.has_crossed(course.time(start + (low + width) * step), point).select(low, later)
        });
        let crosses = walker.outcome.equals(Outcome::Stopped.number()).select(0.0, low.less(1.0));
        walker.outcome = crosses.select(Outcome::Stopped.number(), walker.outcome);
        passage.opened(crosses, [low, start.with(width), start, step])
    }
}
