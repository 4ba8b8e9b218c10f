//! A finished model: what the builder and the parser produce, and what the simulator reads.

use crate::graph::{Dependence, Graph};
use crate::op::Node;

/// A checked model: every state has an equation, and the starts can be computed in some order.
#[derive(Clone, Debug)]
pub struct Equations {
    /// Holds every node that the other fields name.
    pub graph: Graph,
    /// In the order of `Input::State`.
    pub states: Vec<State>,
    /// The names of the independent Brownian motions, in the order of `Input::Noise`. Empty for an ODE.
    pub noises: Vec<String>,
    /// Parameter `i` is the node `Op::Named(i, default)`. Other definitions have higher numbers.
    pub parameters: Vec<Parameter>,
    /// If a path can stop, the last is [`STOP_TIME`], whose value the simulator fills in.
    pub observables: Vec<Observable>,
    /// The sense in which the drifts were written.
    pub calculus: Calculus,
    /// The stops and walls, in the order written.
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
    /// The noise's size is taken at the start of each instant, so its integral has mean zero.
    #[default]
    Ito,
    /// The noise's size is taken at the middle of each instant, so the ordinary chain rule holds.
    Stratonovich,
}

/// A surface that paths do not cross.
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    /// What happens to a path that reaches it.
    pub kind: BarrierKind,
    /// Positive on the side where paths run.
    pub gap: Node,
    /// What a wall's state is compared with.
    pub level: Node,
}

/// What a barrier does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    /// Ends it.
    Stop,
    /// Reflects it.
    Wall {
        /// The number of the state that is pushed back.
        state: usize,
        /// Whether the wall is a floor and not a ceiling.
        is_below: bool,
    },
}

/// One equation: `d name = drift * dt + noise`.
#[derive(Clone, Debug)]
pub struct State {
    /// What results call it.
    pub name: String,
    /// The factor of `dt`, in the model's own calculus.
    pub drift: Node,
    /// Linear in the `Input::Noise` nodes, which stand for the Brownian increments.
    pub noise: Option<Node>,
    /// `None` if each run must supply one.
    pub start: Option<Start>,
}

/// Where a state begins. In its nodes, a state means that state's starting value.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    /// Nothing is drawn for it.
    Value(Node),
    /// Each path draws it from a normal distribution.
    Normal {
        /// The distribution's centre.
        mean: Node,
        /// Its standard deviation.
        sd: Node,
    },
    /// Each path draws it uniformly from a range.
    Uniform {
        /// The range's lower end.
        low: Node,
        /// Its upper end.
        high: Node,
    },
}

impl Start {
    /// The value, or the distribution's two arguments in the order written.
    pub fn arguments(self) -> Vec<Node> {
        match self {
            Self::Value(value) => vec![value],
            Self::Normal { mean: a, sd: b } | Self::Uniform { low: a, high: b } => vec![a, b],
        }
    }
}

/// A constant definition, which a run can set or sweep.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// What a run sets it by.
    pub name: String,
    /// Its definition, which may use other parameters.
    pub default: Node,
}

/// A quantity that is reported beside the states.
#[derive(Clone, Debug)]
pub struct Observable {
    /// What results call it.
    pub name: String,
    /// A function of the states, time and parameters.
    pub value: Node,
}

impl Equations {
    /// Whether any barrier ends paths.
    pub fn can_stop(&self) -> bool {
        self.barriers.iter().any(|barrier| barrier.kind == BarrierKind::Stop)
    }

    /// Whether two paths with the same given start can differ.
    pub fn is_stochastic(&self) -> bool {
        !self.noises.is_empty()
    }

    /// Whether no noise term depends on a state. Then the two calculi agree.
    pub fn has_additive_noise(&self) -> bool {
        self.noise_terms().all(|(_, term)| !self.graph.dependence(term).includes(Dependence::STATE))
    }

    /// Each state's drift, and its noise term if it has one.
    pub fn terms(&self) -> impl Iterator<Item = Node> {
        self.states.iter().flat_map(|state| [Some(state.drift), state.noise]).flatten()
    }

    /// The number and the noise term of each state that has one.
    pub(crate) fn noise_terms(&self) -> impl Iterator<Item = (usize, Node)> + Clone {
        self.states.iter().enumerate().filter_map(|(index, state)| Some((index, state.noise?)))
    }
}
