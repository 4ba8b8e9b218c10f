//! Works out what each name is: which statements are SDEs, which names are noises, and in what order the
//! definitions can be evaluated.

use rustc_hash::FxHashMap;

use super::syntax::{Form, Name, Statement};
use crate::error::ModelError;
use crate::limits::{MAX_STATES, too_many};
use crate::name::is_name;
use crate::order::dependency_order;

/// The statement that gives each name its meaning.
type Definers<'s> = FxHashMap<&'s str, usize>;

pub(super) struct Scope<'s> {
    /// The statements that define a name, each after those it needs.
    pub definitions: Vec<usize>,
    /// For each statement, the state whose equation it is.
    pub state_of: Vec<Option<Name<'s>>>,
    /// `dW2` comes before `dW10` whatever the order of the equations, so reordering them keeps each one's noise.
    pub noises: Vec<&'s str>,
}

impl<'s> Scope<'s> {
    pub fn new(statements: &[Statement<'s>]) -> Result<Self, ModelError> {
        let mut definers = definers(statements)?;
        let definitions = definition_order(statements, &definers)?;
        let state_of = states(statements, &definers, &definitions);
        if state_of.iter().flatten().count() > MAX_STATES {
            return Err(too_many(MAX_STATES, "states"));
        }
        for &index in definers.values() {
            check_reserved(statements[index].name)?;
        }
        for &state in state_of.iter().flatten() {
            check_reserved(state)?;
        }
        for (index, &state) in state_of.iter().enumerate() {
            let Some(state) = state else { continue };
            match definers.insert(state.text, index) {
                Some(other) if state_of[other].is_some() => return Err(defined_twice(state)),
                Some(other) => return Err(state_redefined(&statements[other])),
                None => {}
            }
        }
        Ok(Self { definitions, state_of, noises: noises(statements, &definers) })
    }
}

fn definers<'s>(statements: &[Statement<'s>]) -> Result<Definers<'s>, ModelError> {
    let mut definers = Definers::default();
    for (index, statement) in statements.iter().enumerate() {
        if statement.is_definition() && definers.insert(statement.name.text, index).is_some() {
            return Err(defined_twice(statement.name));
        }
    }
    Ok(definers)
}

fn definition_order(statements: &[Statement], definers: &Definers) -> Result<Vec<usize>, ModelError> {
    let definer = |name: Name| definers.get(name.text).copied();
    let needs: Vec<Vec<usize>> =
        statements.iter().map(|statement| statement.mentions().filter_map(definer).collect()).collect();
    let mut order = dependency_order(&needs).map_err(|cycle| circular(statements, &cycle))?;
    order.retain(|&index| statements[index].is_definition());
    Ok(order)
}

/// For each statement, the state whose equation it is.
fn states<'s>(statements: &[Statement<'s>], definers: &Definers, definitions: &[usize]) -> Vec<Option<Name<'s>>> {
    let mut is_differential = vec![false; statements.len()];
    for &index in definitions {
        is_differential[index] = statements[index].mentions().any(|name| match definers.get(name.text) {
            Some(&other) => is_differential[other],
            None => name.text == "dt" || is_noise(name.text),
        });
    }
    let state_of = |(statement, is_differential): (&Statement<'s>, bool)| match statement.form {
        Form::Ode => Some(statement.name),
        Form::Assign if is_differential => {
            let text = statement.name.text.strip_prefix('d')?;
            is_name(text).then_some(Name { text, ..statement.name })
        }
        _ => None,
    };
    statements.iter().zip(is_differential).map(state_of).collect()
}

fn noises<'s>(statements: &[Statement<'s>], definers: &Definers) -> Vec<&'s str> {
    let mentioned = statements.iter().flat_map(Statement::mentions).map(|name| name.text);
    let mut noises: Vec<_> = mentioned.filter(|name| is_noise(name) && !definers.contains_key(name)).collect();
    noises.sort_by_key(|name| (name.len(), *name));
    noises.dedup();
    noises
}

pub(super) fn is_noise(name: &str) -> bool {
    name.starts_with("dW")
}

fn check_reserved(Name { text, span }: Name) -> Result<(), ModelError> {
    match text {
        "t" => Err(ModelError::at(span, "`t` is time and cannot be defined", "choose another name")),
        "dt" => Err(ModelError::at(span, "`dt` cannot be defined", "set the step size with --dt or --steps")),
        _ => Ok(()),
    }
}

fn defined_twice(Name { text, span }: Name) -> ModelError {
    ModelError::at(span, format!("`{text}` is defined twice"), "remove or rename one of the two")
}

fn state_redefined(definition: &Statement) -> ModelError {
    let Name { text, span } = definition.name;
    let help = match definition.form {
        Form::Observe => "states are always reported, so give the observable another name".into(),
        _ => format!("for its starting value, write `start {text} = ...`"),
    };
    ModelError::at(span, format!("`{text}` is a state, so it cannot also be defined"), help)
}

fn circular(statements: &[Statement], cycle: &[usize]) -> ModelError {
    let Name { text, span } = statements[cycle[0]].name;
    let names: Vec<_> = cycle.iter().take(12).map(|&index| statements[index].name.text).collect();
    let message = format!("`{text}` is defined in terms of itself (the cycle is {} → {text})", names.join(" → "));
    ModelError::at(span, message, format!("break the cycle, or write `{text}' = ...` if it changes with time"))
}
