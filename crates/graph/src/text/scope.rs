//! Works out what each name is: which statements are SDEs, which names are noises, and in what order the
//! definitions can be evaluated.

use rustc_hash::FxHashMap;

use super::syntax::{Form, Name, Statement};
use crate::builder::TOO_LARGE;
use crate::order::dependency_order;
use crate::{MAX_STATES, ModelError};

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
        let defines = |index: &usize| matches!(statements[*index].form, Form::Assign | Form::Observe);
        let mut defined = FxHashMap::default();
        for index in (0..statements.len()).filter(defines) {
            let name = statements[index].name;
            if defined.insert(name.text, index).is_some() {
                return Err(defined_twice(name));
            }
        }
        let needs = |statement: &Statement| statement.mentions().filter_map(|n| defined.get(n.text).copied()).collect();
        let order = dependency_order(&statements.iter().map(needs).collect::<Vec<_>>());
        let definitions: Vec<usize> =
            order.map_err(|cycle| circular(statements, &cycle))?.into_iter().filter(defines).collect();

        let mut is_differential = vec![false; statements.len()];
        for &index in &definitions {
            is_differential[index] = statements[index].mentions().any(|name| match defined.get(name.text) {
                Some(&other) => is_differential[other],
                None => name.text == "dt" || is_noise(name.text),
            });
        }
        let state_of = statements.iter().zip(is_differential).map(|(statement, is_differential)| {
            let state = statement.name.text.strip_prefix('d').filter(|rest| super::is_name(rest));
            match statement.form {
                Form::Ode => Some(statement.name),
                Form::Assign if is_differential => state.map(|text| Name { text, ..statement.name }),
                _ => None,
            }
        });
        let state_of: Vec<_> = state_of.collect();
        if state_of.iter().flatten().count() > MAX_STATES {
            return Err(ModelError::new(format!("the model has more than {MAX_STATES} states"), TOO_LARGE));
        }

        for name in defined.values().map(|&index| statements[index].name).chain(state_of.iter().flatten().copied()) {
            check_reserved(name)?;
        }
        for (index, state) in state_of.iter().enumerate() {
            if let Some(state) = state
                && let Some(other) = defined.insert(state.text, index)
            {
                return Err(match state_of[other] {
                    Some(_) => defined_twice(*state),
                    None => state_redefined(&statements[other]),
                });
            }
        }

        let mentioned = statements.iter().flat_map(Statement::mentions).map(|name| name.text);
        let mut noises: Vec<_> = mentioned.filter(|name| is_noise(name) && !defined.contains_key(name)).collect();
        noises.sort_by_key(|name| (name.len(), *name));
        noises.dedup();
        Ok(Self { definitions, state_of, noises })
    }
}

fn is_noise(name: &str) -> bool {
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
