//! What is to be solved: a model or a field, with its parameters and starts, and the [`Simulation`] that describes it.

pub(crate) mod field;
pub(crate) mod model;
mod noise;
pub(crate) mod parameters;
pub(crate) mod rows;
pub(crate) mod simulation;
pub(crate) mod start;

use std::sync::Arc;

use itoflow_graph::{Builder, Equations, Graph, Input, Node, Op, Start};

use self::field::FieldFacts;
use self::model::Model;
use self::parameters::{Binding, Parameters, Varied};
use self::rows::{Demand, Rows};
use self::simulation::Simulation;
use self::start::GivenStart;
use crate::{Real, Result, require};

/// The equations of a run and what each of its rows brings to them. It is known to make sense, and cheap to clone.
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub model: Model,
    /// If a field moves the paths, and the model only starts and observes them.
    pub field: Option<FieldFacts>,
    pub parameters: Arc<Parameters>,
    pub start: Option<GivenStart<'a>>,
    pub rows: Rows,
}

/// Where to evaluate a model's expressions.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    /// It gives the parameters.
    pub row: u64,
    pub t: f64,
    pub x: &'a [f64],
}

impl<'a> Problem<'a> {
    pub fn new<T: Real>(simulation: &Simulation<'a, T>) -> Result<Self> {
        let field = simulation.field.map(FieldFacts::of);
        let model = model_for(simulation.model.as_ref(), field)?;
        let sample = &simulation.sample;
        let start = sample.start.as_ref().map(|start| GivenStart::new(start, &model)).transpose()?;
        let mut parameters = Parameters::bind::<T>(&model, &sample.settings)?;

        let mut is_random = noises(&model, field) > 0;
        for (state, is_given) in model.equations().states.iter().zip(given_states(&model, start.as_ref())) {
            let name = &state.name;
            require!(
                is_given || state.start.is_some(),
                "the state `{name}` has no start",
                "add `start {name} = ...` to the model, or give starting values (--start)"
            );
            is_random |= !is_given && !matches!(state.start, Some(Start::Value(_)));
        }
        let demand = Demand {
            paths: sample.paths,
            part: sample.part.clone(),
            starting_rows: start.as_ref().map(GivenStart::rows),
            is_random,
        };
        let rows = Rows::count(&demand, &parameters)?;
        parameters.deal_out(rows.paths);
        Ok(Self { model, field, parameters: Arc::new(parameters), start, rows })
    }

    pub fn equations(&self) -> &Equations {
        self.model.equations()
    }

    /// The number of independent Brownian motions.
    pub fn noises(&self) -> usize {
        noises(&self.model, self.field)
    }

    pub fn has_additive_noise(&self) -> bool {
        self.field.map_or_else(|| self.equations().has_additive_noise(), |field| field.has_additive_noise)
    }

    pub fn states(&self) -> usize {
        self.equations().states.len()
    }

    pub fn observables(&self) -> usize {
        self.equations().observables.len()
    }

    /// States and observables.
    pub fn quantities(&self) -> usize {
        self.states() + self.observables()
    }

    /// Of the states and then the observables.
    pub fn names(&self) -> Vec<String> {
        self.model.state_names().into_iter().chain(self.model.observable_names()).map(String::from).collect()
    }

    /// Whether a quantity is the stopping time, which a path that has not stopped lacks without having failed.
    pub fn is_stop_time(&self, quantity: usize) -> bool {
        self.equations().can_stop() && quantity + 1 == self.quantities()
    }

    /// For each state, whether the caller gave its start.
    pub fn given_states(&self) -> Vec<bool> {
        given_states(&self.model, self.start.as_ref())
    }

    /// A row's value of a parameter that differs from row to row.
    #[inline]
    pub fn value_of(&self, varied: &Varied, row: u64) -> f64 {
        varied.at(self.rows.source(row))
    }

    /// A row's value of a parameter, unless it follows from others.
    pub fn parameter(&self, id: u32, row: u64) -> Option<f64> {
        match self.parameters.bindings.get(id as usize)? {
            Binding::Fixed => Some(self.parameters.values[id as usize]),
            Binding::Varied(column) => Some(self.value_of(&self.parameters.varied[*column as usize], row)),
            Binding::Derived => None,
        }
    }

    /// Some of the model's expressions on plain numbers, with zero for any root or noise that is missing.
    pub fn evaluate(&self, graph: &Graph, roots: &[Option<Node>], place: Place, noises: &[f64]) -> Vec<f64> {
        let input = |input| match input {
            Input::State(k) => place.x[k as usize],
            Input::Noise(k) => noises.get(k as usize).copied().unwrap_or(0.0),
            _ => place.t,
        };
        let values = graph.evaluate(input, |node, value| match graph.op(node) {
            Op::Named(id, _) => self.parameter(id, place.row).unwrap_or(value),
            _ => value,
        });
        roots.iter().map(|root| root.map_or(0.0, |root| values[root.index()])).collect()
    }
}

fn noises(model: &Model, field: Option<FieldFacts>) -> usize {
    field.map_or(model.equations().noises.len(), |field| field.noises)
}

fn given_states(model: &Model, start: Option<&GivenStart>) -> Vec<bool> {
    let mut given = vec![false; model.equations().states.len()];
    for &state in start.iter().flat_map(|start| &start.states) {
        given[state] = true;
    }
    given
}

/// The model that was given, or for a bare field one that only names its states.
fn model_for(model: Option<&Model>, field: Option<FieldFacts>) -> Result<Model> {
    let dimension = field.map(|field| field.dimension);
    require!(dimension != Some(0), "the field has no states", "return 1 or more from `dimension`");
    let Some(model) = model else {
        return Model::build(|m: &Builder| {
            for k in 1..=dimension.unwrap_or(0) {
                m.ode(m.state(&format!("x{k}")), 0.0);
            }
        });
    };
    let states = model.equations().states.len();
    let dimension = dimension.unwrap_or(states);
    require!(states == dimension, "the model has {states} states and the field has {dimension}", "make them agree");
    Ok(model.clone())
}
