//! What a builder has been told so far, and the checks that turn it into [`Equations`].

use rustc_hash::{FxHashMap, FxHashSet};

use crate::equations::{Barrier, BarrierKind, Calculus, Equations, Observable, Parameter, STOP_TIME, Start, State};
use crate::error::ModelError;
use crate::grad_calls::{CallSet, GradCalls};
use crate::graph::{Dependence, Graph};
use crate::op::{Input, Node, Op};
use crate::order::dependency_order;

#[derive(Default)]
pub(crate) struct Draft {
    /// Those of the states and definitions.
    pub names: FxHashSet<String>,
    pub states: Vec<DraftState>,
    pub noises: FxHashMap<String, u32>,
    pub parameters: Vec<Parameter>,
    /// How many definitions are not parameters.
    pub other_definitions: u32,
    pub observables: Vec<Observable>,
    pub calculus: Calculus,
    pub barriers: Vec<Barrier>,
    pub grad_calls: GradCalls,
    /// The calls that went into any observable.
    pub observed_calls: Option<CallSet>,
    pub first_error: Option<ModelError>,
    pub source: Option<String>,
}

pub(crate) struct DraftState {
    pub name: String,
    pub equation: Option<Equation>,
    pub start: Option<Start>,
}

#[derive(Clone, Copy)]
pub(crate) struct Equation {
    pub drift: Node,
    pub noise: Option<Node>,
}

impl Draft {
    /// `unknown` is a NaN, which holds the place of values that the simulator fills in.
    pub fn finish(&self, graph: &Graph, unknown: Node) -> Result<Equations, ModelError> {
        if let Some(error) = &self.first_error {
            return Err(error.clone());
        }
        graph.check_size()?;
        self.check_walls(graph)?;
        if self.states.is_empty() {
            let help = "write an ODE as `x' = -x` or an SDE as `dx = -x*dt + dW`";
            return Err(ModelError::new("the model has no equations", help));
        }
        let observables = self.finished_observables(unknown)?;
        let states: Vec<State> = self.states.iter().map(DraftState::finish).collect::<Result<_, _>>()?;
        self.check_observed_gradients(graph, &states)?;
        let has_noise = states.iter().any(|state| state.noise.is_some());
        Ok(Equations {
            start_order: start_order(graph, &states)?,
            graph: graph.clone(),
            states,
            noises: if has_noise { self.noise_names() } else { Vec::new() },
            parameters: self.parameters.clone(),
            calculus: self.calculus,
            barriers: self.barriers.clone(),
            observables,
            source: self.source.clone(),
        })
    }

    /// No wall's level may depend on its own state.
    fn check_walls(&self, graph: &Graph) -> Result<(), ModelError> {
        let walls = || self.barriers.iter().filter(|barrier| barrier.kind != BarrierKind::Stop);
        // One look at all the levels clears most walls, however large a sum they share.
        let levels: Vec<Node> = walls().map(|wall| wall.level).collect();
        let in_any_level: FxHashSet<usize> = states_in(graph, &levels).into_iter().collect();
        for wall in walls() {
            if let BarrierKind::Wall { state, .. } = wall.kind
                && in_any_level.contains(&state)
                && states_in(graph, &[wall.level]).contains(&state)
            {
                return Err(misplaced_wall());
            }
        }
        Ok(())
    }

    fn finished_observables(&self, unknown: Node) -> Result<Vec<Observable>, ModelError> {
        let mut observables = self.observables.clone();
        if self.barriers.iter().any(|barrier| barrier.kind == BarrierKind::Stop) {
            observables.push(Observable { name: STOP_TIME.into(), value: unknown });
        }
        let mut reported: FxHashSet<&String> = self.states.iter().map(|state| &state.name).collect();
        for Observable { name, .. } in &observables {
            if !reported.insert(name) {
                return Err(ModelError::new(format!("`{name}` would be reported twice"), "rename the observable"));
            }
        }
        Ok(observables)
    }

    fn noise_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.noises.keys().cloned().collect();
        names.sort_by_key(|name| self.noises[name]);
        names
    }

    /// `grad` holds the states fixed. If the parameter moves them, a reader would take its value for the derivative
    /// through the path, which it is not.
    fn check_observed_gradients(&self, graph: &Graph, states: &[State]) -> Result<(), ModelError> {
        let Some(observed) = self.observed_calls else { return Ok(()) };
        let mut roots: Vec<Node> = self.barriers.iter().map(|barrier| barrier.gap).collect();
        for state in states {
            roots.push(state.drift);
            roots.extend(state.noise);
            roots.extend(state.start.into_iter().flat_map(Start::arguments));
        }
        let movers = graph.reachable(&roots);
        let calls = self.grad_calls.members(observed);
        let Some(call) = calls.iter().find(|call| movers.binary_search(&call.node).is_ok()) else { return Ok(()) };

        let name = &self.parameters[call.parameter].name;
        let message = format!("`{name}` also moves the states, and `grad` in an observable would leave that out");
        let help = format!(
            "to hold the states fixed, write `partial(..., {name})`; to see the whole effect, compare runs at two \
             values of `{name}` with the same seed"
        );
        let mut error = ModelError::new(message, help);
        error.span = call.span;
        Err(match &self.source {
            Some(source) => error.in_source(source),
            None => error,
        })
    }
}

impl DraftState {
    fn finish(&self) -> Result<State, ModelError> {
        let name = self.name.clone();
        let Some(Equation { drift, noise }) = self.equation else {
            return Err(ModelError::new(format!("the state `{name}` has no equation"), "call `ode` or `sde` on it"));
        };
        Ok(State { name, drift, noise, start: self.start })
    }
}

fn start_order(graph: &Graph, states: &[State]) -> Result<Vec<usize>, ModelError> {
    let needs_of = |state: &State| state.start.map_or(Vec::new(), |start| states_in(graph, &start.arguments()));
    let needs: Vec<Vec<usize>> = states.iter().map(needs_of).collect();
    dependency_order(&needs).map_err(|cycle| {
        let message = format!("the start of `{}` depends on itself", states[cycle[0]].name);
        ModelError::new(message, "a state's name inside `start` means its starting value; give one of them a number")
    })
}

/// The numbers of the states that `roots` depend on.
fn states_in(graph: &Graph, roots: &[Node]) -> Vec<usize> {
    let uses_state = |node| graph.dependence(node).includes(Dependence::STATE);
    let state_index = |node| match graph.op(node) {
        Op::Input(Input::State(index)) => Some(index as usize),
        _ => None,
    };
    graph.reachable_where(roots, uses_state).into_iter().filter_map(state_index).collect()
}

pub(crate) fn misplaced_wall() -> ModelError {
    ModelError::new("a wall has a state on its left and not on its right", "write `reflect x >= 0` or `reflect x <= a`")
}
