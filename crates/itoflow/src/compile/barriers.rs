//! `stop when` and `reflect`.
//!
//! Between two grid points a gap is nearly a Brownian bridge, whose lowest point can be drawn exactly from one
//! exponential variate. That catches the crossings that the grid points miss. An ODE's crossing is found by bisection.

use itoflow_graph::BarrierKind;

use super::draws::Draw;
use super::layout::{Passage, Path};
use super::recipe::RunInput;
use super::symbols::Symbols;
use crate::Outcome;
use crate::method::controller::{Controller, Walker};
use crate::method::{Clock, State, Value};

/// An adaptive step is searched for a crossing at so many points.
const PROBES: usize = 8;

impl<'a> Passage<Value<'a>> {
    pub(super) fn start(now: Value<'a>, has_crossed: Value<'a>) -> Self {
        Self { time: has_crossed.select(now, f64::INFINITY), ..Self::all(now.constant(0.0)) }
    }

    /// Whether there is a crossing to locate.
    pub(super) fn is_open(self) -> Value<'a> {
        self.width.constant(0.0).less(self.width)
    }

    pub(super) fn has_ended(self) -> Value<'a> {
        self.time.less(f64::INFINITY)
    }

    /// Takes on another's bracket where the path `crosses`.
    fn opened(self, crosses: Value<'a>, bracket: Self) -> Self {
        Self {
            time: self.time,
            low: crosses.select(bracket.low, self.low),
            width: crosses.select(bracket.width, self.width),
            start: crosses.select(bracket.start, self.start),
            step: crosses.select(bracket.step, self.step),
        }
    }

    /// Given whether the path has crossed by the bracket's middle.
    pub(super) fn halved(self, has_crossed: Value<'a>) -> Self {
        Self { low: has_crossed.select(self.low, self.low + self.width * 0.5), width: self.width * 0.5, ..self }
    }

    pub(super) fn located(self, time: Value<'a>, fraction: Value<'a>) -> Self {
        let start = self.is_open().select(self.start + fraction * self.step, self.start);
        Self { time: self.is_open().select(time, self.time), start, width: time.constant(0.0), ..self }
    }
}

struct Wall {
    barrier: usize,
    state: usize,
    /// 1 if it pushes its state up, and -1 if down.
    push: f64,
}

impl Symbols<'_> {
    /// Positive on the side where paths run.
    fn gap<'a>(&'a self, barrier: usize, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        self.evaluate([Some(self.equations.barriers[barrier].gap)], t, x)
    }

    fn stops(&self) -> impl Iterator<Item = usize> {
        (0..self.equations.barriers.len()).filter(|&k| self.equations.barriers[k].kind == BarrierKind::Stop)
    }

    fn walls(&self) -> impl Iterator<Item = Wall> {
        self.equations.barriers.iter().enumerate().filter_map(|(barrier, each)| match each.kind {
            BarrierKind::Wall { state, is_below } => {
                Some(Wall { barrier, state, push: if is_below { 1.0 } else { -1.0 } })
            }
            BarrierKind::Stop => None,
        })
    }

    pub(super) fn has_crossed<'a>(&'a self, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        self.stops().fold(x.constant(0.0), |any, stop| self.gap(stop, t, x).at_most(0.0).select(1.0, any))
    }

    /// `None` if there are no walls.
    pub(super) fn is_beyond_a_wall<'a>(&'a self, t: Value<'a>, x: Value<'a>) -> Option<Value<'a>> {
        self.walls().map(|wall| self.gap(wall.barrier, t, x).less(0.0)).reduce(Value::max)
    }

    pub(super) fn clamp_to_walls<'a>(&'a self, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        let x = self.copy(x);
        for wall in self.walls() {
            let own = self.component(x, wall.state);
            // With the state at zero, the gap is the wall's level.
            self.replace_component(x, wall.state, x.constant(0.0));
            let level = self.gap(wall.barrier, t, x) * -wall.push;
            self.replace_component(x, wall.state, if wall.push > 0.0 { own.max(level) } else { own.min(level) });
        }
        x
    }

    /// An adaptive path that rests on a wall loses the part of its slope that points into it.
    pub(super) fn slide_along_walls<'a>(&'a self, t: Value<'a>, x: Value<'a>, slope: Value<'a>) -> Value<'a> {
        let direction = (self.run_input(RunInput::To) - self.run_input(RunInput::From)).sign();
        let slope = self.copy(slope);
        for wall in self.walls() {
            let own = self.component(slope, wall.state);
            let is_blocked = self.gap(wall.barrier, t, x).at_most(0.0) * (own * (direction * wall.push)).less(0.0);
            self.replace_component(slope, wall.state, is_blocked.select(0.0, own));
        }
        slope
    }

    /// The gap's variance over the step, times an exponential variate of mean 2.
    fn reach<'a>(&'a self, barrier: usize, clock: Clock<'a>, x: Value<'a>) -> Value<'a> {
        let variance = self.derived.barrier_noises[barrier].variance;
        let (Some(variance), Some(draws)) = (variance, self.draws(Draw::Barriers)) else { return x.constant(0.0) };
        let [a, b] = std::array::from_fn::<_, { Draw::PER_BARRIER }, _>(|k| {
            self.component(draws, Draw::PER_BARRIER * barrier + k)
        });
        self.evaluate([Some(variance)], clock.start, x) * clock.step.abs() * (a * a + b * b)
    }

    /// The path after a fixed step that would freely have ended at `free`.
    pub(super) fn meet_barriers<'a>(
        &'a self,
        clock: Clock<'a>,
        path: Path<Value<'a>>,
        free: State<Value<'a>>,
    ) -> Path<Value<'a>> {
        let x = path.state.x;
        let next = self.reflect(clock, x, free.x);
        let (end, passage) = match path.passage {
            None => (next, None),
            Some(passage) if self.equations.is_stochastic() => self.stop_on_bridge(clock, x, next, passage),
            Some(passage) => self.halt_before_crossing(clock, x, next, passage),
        };
        Path { state: State { x: end, ..free }, passage, ..path }
    }

    /// Lépingle (1995): a wall pushes by as much as the free path went through it.
    fn reflect<'a>(&'a self, clock: Clock<'a>, x: Value<'a>, free: Value<'a>) -> Value<'a> {
        let next = self.copy(free);
        for wall in self.walls() {
            let before = self.gap(wall.barrier, clock.start, x);
            let after = self.gap(wall.barrier, clock.end, next);
            let change = after - before;
            let lowest = 0.5 * (before + after - (change * change + self.reach(wall.barrier, clock, x)).sqrt());
            self.replace_component(next, wall.state, self.component(next, wall.state) - lowest.min(0.0) * wall.push);
        }
        self.clamp_to_walls(clock.end, next)
    }

    /// An ODE that crosses waits at the start of its step, for the crossing to be located.
    fn halt_before_crossing<'a>(
        &'a self,
        clock: Clock<'a>,
        x: Value<'a>,
        next: Value<'a>,
        passage: Passage<Value<'a>>,
    ) -> (Value<'a>, Option<Passage<Value<'a>>>) {
        let is_idle = passage.has_ended().max(passage.is_open());
        let crosses = is_idle.select(0.0, self.has_crossed(clock.end, next));
        let whole_step =
            Passage { low: x.constant(0.0), width: x.constant(1.0), start: clock.start, step: clock.step, ..passage };
        (is_idle.max(crosses).select(x, next), Some(passage.opened(crosses, whole_step)))
    }

    /// An SDE ends on the first barrier that its bridge touches.
    fn stop_on_bridge<'a>(
        &'a self,
        clock: Clock<'a>,
        x: Value<'a>,
        next: Value<'a>,
        passage: Passage<Value<'a>>,
    ) -> (Value<'a>, Option<Passage<Value<'a>>>) {
        let past_the_step = x.constant(2.0);
        let mut earliest = past_the_step;
        let mut end = next;
        for stop in self.stops() {
            let before = self.gap(stop, clock.start, x);
            let after = self.gap(stop, clock.end, next);
            let fraction = before / (before + after.abs());
            let is_first = (4.0 * before * after).at_most(self.reach(stop, clock, x)) * fraction.less(earliest);
            let point = self.onto_barrier(stop, clock.start + fraction * clock.step, x + fraction * (next - x));
            earliest = is_first.select(fraction, earliest);
            end = is_first.select(point, end);
        }
        let time = earliest.at_most(1.0).select(clock.start + earliest * clock.step, f64::INFINITY);
        let had_ended = passage.has_ended();
        (had_ended.select(x, end), Some(Passage { time: had_ended.select(passage.time, time), ..passage }))
    }

    /// Where the noise would most likely have taken `x` in order to close the gap.
    fn onto_barrier<'a>(&'a self, barrier: usize, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        let noise = &self.derived.barrier_noises[barrier];
        let variance = self.evaluate([noise.variance], t, x);
        let covariances = (0..self.equations.states.len()).map(|state| noise.covariances.get(&state).copied());
        let covariances = self.evaluate(covariances, t, x);
        x.constant(0.0).less(variance).select(x - covariances * (self.gap(barrier, t, x) / variance), x)
    }

    /// Halts a walker whose last step holds a crossing.
    pub(super) fn watch_walker<'a>(
        &'a self,
        controller: Controller<'a>,
        walker: &mut Walker<Value<'a>>,
        passage: Passage<Value<'a>>,
    ) -> Passage<Value<'a>> {
        let Some(last) = &walker.last else { return passage };
        let width = (PROBES as f64).recip();
        let mut low = last.start.constant(1.0);
        for probe in (0..PROBES).rev() {
            let fraction = (probe + 1) as f64 * width;
            let point = controller.within(last, low.constant(fraction));
            let has_crossed = self.has_crossed(controller.time(last.start + fraction * last.size), point);
            low = has_crossed.select(fraction - width, low);
        }
        let bracket = Passage { low, width: low.constant(width), start: last.start, step: last.size, ..passage };
        let crosses = walker.outcome.equals(Outcome::Stopped.number()).select(0.0, low.less(1.0));
        walker.outcome = crosses.select(Outcome::Stopped.number(), walker.outcome);
        passage.opened(crosses, bracket)
    }
}
