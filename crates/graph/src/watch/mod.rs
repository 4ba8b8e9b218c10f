//! What a step must not pass over: the places where the equations switch, and the smooth features that could hide
//! between the points that a step samples.
//!
//! Each switch gets a *mode*, which says on which side of it a path is. With the modes held fixed the equations are
//! smooth, and each switch has a *margin* that is positive until it is crossed. A stepper aims at the first margin to
//! run out, and takes new modes there.

mod features;
mod sliding;
mod switches;
mod tools;

use self::sliding::Sliding;
use self::switches::{Clearance, Locked};
use self::tools::{derivatives, nodes};
use crate::equations::{BarrierKind, Equations};
use crate::expr::{Builder, Expr};
use crate::graph::Graph;
use crate::op::{Input, Node, Op};

/// The kind of steps that are to be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watcher {
    /// They hold the modes fixed, and slide along a switch that both sides push into. Their error estimate notices an
    /// oscillation by itself.
    Adaptive,
    /// They only end early where something is about to happen. A switch that noise drives is left alone, since nothing
    /// predicts it, and so is one that they could chatter on.
    Cut,
}

/// A model's graph with more nodes, which take more inputs.
///
/// With `n` states, mode `k` is `Input::State(n + k)`. Rates are along the slope whose part for state `i` is
/// `Input::Noise(i)`. `Input::Step` is 1 if time runs forward, and else -1.
pub struct Watches {
    /// The old nodes keep their numbers.
    pub graph: Graph,
    /// Each mode's value at a point that a path has reached with the modes in the inputs, which are zeros at its start.
    pub next_modes: Vec<Node>,
    /// Each state's drift under the modes, as walls and sliding leave it.
    pub drifts: Vec<Node>,
    /// No step may pass the place where one of these runs out.
    pub margins: Vec<Margin>,
    /// For each smooth feature, how many of the longest steps that would still see it fit into one unit of time.
    pub paces: Vec<Node>,
}

/// How far a path is from a switch.
#[derive(Clone, Copy)]
pub struct Margin {
    /// Positive on the side that the modes say.
    pub value: Node,
    /// Its derivative by time.
    pub rate: Node,
    /// How large its terms are, which says how it is rounded.
    pub size: Node,
}

impl Equations {
    /// For these drifts, which are nodes of a graph that extends the model's. `None` if there is nothing to watch.
    pub fn watches(&self, graph: &Graph, drifts: &[Node], watcher: Watcher) -> Option<Watches> {
        let noises = || self.states.iter().filter_map(|state| state.noise);
        let field: Vec<Node> = drifts.iter().copied().chain(noises()).collect();
        if self.barriers.is_empty() && switches::are_plain(graph, &field) {
            return None;
        }

        let builder = Builder::extending(graph.clone());
        let drifts = if watcher == Watcher::Adaptive { self.held_by_walls(&builder, drifts) } else { drifts.to_vec() };
        let stops = self.barriers.iter().filter(|barrier| barrier.kind == BarrierKind::Stop);
        let gaps: Vec<Node> = stops.map(|stop| stop.gap).collect();
        let roots: Vec<Node> = drifts.iter().copied().chain(noises()).chain(gaps.iter().copied()).collect();
        let locked = Locked::new(&builder, self, &roots, &gaps);
        let own_drifts: Vec<Expr> = drifts.iter().map(|&drift| locked.defined_past_switches(drift)).collect();
        let sliding = Sliding::new(&builder, &locked.switches, &own_drifts);

        let mut clearances = Vec::new();
        for (index, switch) in locked.switches.iter().enumerate() {
            match watcher {
                Watcher::Adaptive => clearances.extend(sliding.clearances(index, switch.clearances())),
                Watcher::Cut if switch.is_noisy || sliding.can_slide(index) => {}
                Watcher::Cut => clearances.extend(switch.clearances()),
            }
        }
        let paces = features::find(&builder, &locked, watcher == Watcher::Cut);
        if clearances.is_empty() && paces.is_empty() {
            return None;
        }

        let (next_modes, own_drifts) = match watcher {
            Watcher::Adaptive => (sliding.next_modes(), sliding.drifts()),
            Watcher::Cut => (switches::next_modes(&builder, &locked.switches, |_, arrival| arrival.mode), own_drifts),
        };
        let watched = clearances.iter().map(|each| each.value).chain(paces.iter().map(|each| each.argument));
        let rates = rates(&builder, self.states.len(), watched);
        let (margin_rates, feature_rates) = rates.split_at(clearances.len());
        let margin = |(clearance, rate): (&Clearance, &Expr)| Margin {
            value: clearance.value.node(),
            rate: rate.node(),
            size: clearance.size.node(),
        };
        let margins = clearances.iter().zip(margin_rates).map(margin).collect();
        let paces = paces.iter().zip(feature_rates).map(|(each, rate)| (rate.abs() / each.room).node()).collect();
        let drifts = if locked.switches.is_empty() { drifts } else { nodes(&own_drifts) };
        let next_modes = nodes(&next_modes);
        Some(Watches { graph: builder.into_graph(), next_modes, drifts, margins, paces })
    }

    /// Whether the drift or the noise may change within a thin zone of a noisy state, which no step can foresee.
    pub fn may_hide_a_zone(&self) -> bool {
        let field: Vec<Node> = self.terms().collect();
        if switches::are_plain(&self.graph, &field) {
            return false;
        }
        let builder = Builder::extending(self.graph.clone());
        let locked = Locked::new(&builder, self, &field, &[]);
        let noisy: Vec<_> = locked.switches.iter().filter(|switch| switch.is_noisy).collect();
        // A lone kink, as in `sqrt(max(v, 0))`, only parts two wide regions.
        noisy.len() > 1 || noisy.iter().any(|switch| switch.is_jump)
    }

    /// A path that rests on a wall loses the part of its drift that points into it.
    fn held_by_walls(&self, builder: &Builder, drifts: &[Node]) -> Vec<Node> {
        let mut drifts = drifts.to_vec();
        for barrier in &self.barriers {
            let BarrierKind::Wall { state, is_below } = barrier.kind else { continue };
            let free = builder.expr(drifts[state]);
            let away = builder.add(Op::Input(Input::Step)) * if is_below { 1.0 } else { -1.0 };
            drifts[state] =
                builder.expr(barrier.gap).less_equal(0.0).select(away * (away * free).max(0.0), free).node();
        }
        drifts
    }
}

/// How fast some values change as time passes and the states move along the slope in the inputs.
fn rates<'a>(builder: &'a Builder, states: usize, values: impl Iterator<Item = Expr<'a>>) -> Vec<Expr<'a>> {
    let slope: Vec<_> = (0..states as u32).map(|state| Some(builder.add(Op::Input(Input::Noise(state))))).collect();
    let found = derivatives(builder, &values.collect::<Vec<_>>(), true, &slope);
    found.into_iter().map(|rate| rate.unwrap_or(builder.constant(0.0))).collect()
}
