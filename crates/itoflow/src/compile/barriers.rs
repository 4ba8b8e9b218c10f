//! `stop when` and `reflect`.
//!
//! Between two grid points a gap is nearly a Brownian bridge, whose lowest point can be drawn exactly from one
//! exponential variate. That catches the crossings that the grid points miss. An ODE's crossing within a fixed step is
//! found by bisection. Adaptive steps land on a barrier as on any other switch.

use itoflow_graph::{BarrierKind, Binary, Dependence, Op, Unary};

use super::draws::Draw;
use super::layout::{Passage, Path};
use super::symbols::Symbols;
use crate::method::{Clock, State, Value};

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

    pub(super) fn located(self, time: Value<'a>) -> Self {
        Self { time: self.is_open().select(time, self.time), width: time.constant(0.0), ..self }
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

    /// The gap's variance over the step, times an exponential variate of mean 2.
    fn reach<'a>(&'a self, barrier: usize, clock: Clock<'a>, x: Value<'a>) -> Value<'a> {
        let Some(variance) = self.derived.barrier_noises[barrier].variance else { return x.constant(0.0) };
        let [a, b]: [Value; Draw::PER_BARRIER] =
            std::array::from_fn(|k| self.draw(Draw::Barriers, Draw::PER_BARRIER * barrier + k));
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
            let after = self.gap_through_zones(stop, clock, x, next);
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

    /// The gap at a step's end. A gap with a kink, as in `abs(x - 1) <= 0.01`, can open again beyond a narrow zone. A step
    /// whose chord has gone through one gets the gap that its near edge would have left.
    fn gap_through_zones<'a>(&'a self, barrier: usize, clock: Clock<'a>, x: Value<'a>, next: Value<'a>) -> Value<'a> {
        let graph = &self.equations.graph;
        let before = self.gap(barrier, clock.start, x);
        let mut after = self.gap(barrier, clock.end, next);
        for node in graph.reachable(&[self.equations.barriers[barrier].gap]) {
            let (a, b) = match graph.op(node) {
                _ if !graph.dependence(node).includes(Dependence::STATE) => continue,
                Op::Unary(Unary::Abs, a) => (Some(a), None),
                Op::Binary(Binary::Min | Binary::Max, a, b) => (Some(a), Some(b)),
                _ => continue,
            };
            let side = |t, x| self.evaluate([a], t, x) - self.evaluate([b], t, x);
            let first = side(clock.start, x);
            let last = side(clock.end, next);
            let fraction = first / (first - last);
            let at_kink = self.gap(barrier, clock.start + fraction * clock.step, x + fraction * (next - x));
            let is_through = (first * last).less(0.0) * at_kink.at_most(0.0);
            after = is_through.select(after.min(before + (at_kink - before) / fraction), after);
        }
        after
    }

    /// Where the noise would most likely have taken `x` in order to close the gap.
    fn onto_barrier<'a>(&'a self, barrier: usize, t: Value<'a>, x: Value<'a>) -> Value<'a> {
        let noise = &self.derived.barrier_noises[barrier];
        let variance = self.evaluate([noise.variance], t, x);
        let covariances = (0..self.equations.states.len()).map(|state| noise.covariances.get(&state).copied());
        let covariances = self.evaluate(covariances, t, x);
        x.constant(0.0).less(variance).select(x - covariances * (self.gap(barrier, t, x) / variance), x)
    }
}
