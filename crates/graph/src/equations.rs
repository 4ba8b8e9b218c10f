//! A finished model: what the builder and the parser produce, and what the simulator reads.

use crate::{Graph, Node};

#[derive(Clone, Debug)]
pub struct Equations {
    pub graph: Graph,
    pub states: Vec<State>,
    /// The names of the independent Brownian motions, in the order of `Input::Noise`. Empty for an ODE.
    pub noises: Vec<String>,
    /// Parameter `i` is the node `Op::Named(i, default)`. Other definitions have higher numbers.
    pub parameters: Vec<Parameter>,
    /// If a path can stop, the last is [`STOP_TIME`], whose value the simulator fills in.
    pub observables: Vec<Observable>,
    pub calculus: Calculus,
    pub barriers: Vec<Barrier>,
    /// The states in an order in which each start needs only earlier ones.
    pub start_order: Vec<usize>,
    /// The text that the graph's origins point into, if the model came from text.
    pub source: Option<String>,
}

/// The name under which first-passage times are reported.
pub const STOP_TIME: &str = "stop_time";

/// How an SDE is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calculus {
    #[default]
    Ito,
    Stratonovich,
}

#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    pub kind: BarrierKind,
    /// Positive on the side where paths run.
    pub gap: Node,
    /// What a wall's state is compared with.
    pub level: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    Stop,
    Wall { state: usize, is_below: bool },
}

/// One equation: `d name = drift * dt + noise`.
#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    pub drift: Node,
    /// Linear in the `Input::Noise` nodes, which stand for the Brownian increments.
    pub noise: Option<Node>,
    pub start: Option<Start>,
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Value(Node),
    Normal { mean: Node, sd: Node },
    Uniform { low: Node, high: Node },
}

impl Start {
    pub fn arguments(self) -> Vec<Node> {
        match self {
            Self::Value(value) => vec![value],
            Self::Normal { mean: a, sd: b } | Self::Uniform { low: a, high: b } => vec![a, b],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// Its definition, which may use other parameters.
    pub default: Node,
}

#[derive(Clone, Debug)]
pub struct Observable {
    pub name: String,
    pub value: Node,
}

impl Equations {
    pub fn can_stop(&self) -> bool {
        self.barriers.iter().any(|barrier| barrier.kind == BarrierKind::Stop)
    }

    /// Whether two paths with the same given start can differ.
    pub fn is_stochastic(&self) -> bool {
        !self.noises.is_empty()
    }
}
