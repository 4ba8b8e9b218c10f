//! A log density in the equation language: definitions, and one expression whose free names are the variables.

use rustc_hash::FxHashSet;

use super::parser::{self, Dialect};
use super::resolver;
use super::scope::{Scope, is_noise};
use super::syntax::{Form, LOG_DENSITY, Statement};
use crate::error::ModelError;
use crate::expr::{Builder, Expr};

const EXAMPLE: &str = "write a log density such as `-(x^2 - 1)^2` or `mu = 2; logp = -(x - mu)^2/2`";

/// Free names that are not variables. All but `pi` are slips that the resolver explains: `e^x`, or a function without
/// its brackets. A new function must not join them, or it would take a name from users' densities.
const NOT_VARIABLES: &[&str] = &[
    "pi",
    "π",
    "e",
    "exp",
    "log",
    "sqrt",
    "abs",
    "sign",
    "min",
    "max",
    "sin",
    "cos",
    "tan",
    "tanh",
    "atan2",
    "pow",
    "floor",
    "where",
    "logsumexp",
    "grad",
];

impl Builder {
    /// Declares the text's free names as states, sorted as `x`, `x2`, `x10`, `y`. Returns them and the log density.
    /// The states still need their equations.
    pub fn read_density(&self, text: &str) -> Result<(Vec<Expr<'_>>, Expr<'_>), ModelError> {
        self.resolve_density(text).map_err(|error| error.in_source(text))
    }

    fn resolve_density(&self, text: &str) -> Result<(Vec<Expr<'_>>, Expr<'_>), ModelError> {
        let statements = parser::statements(text, Dialect::Density)?;
        let variables = variables(&statements)?;
        let values = resolver::resolve(self, &statements, &Scope::new(&statements)?, &variables)?;
        self.close_source(text);
        let Some(&log_density) = values.get(LOG_DENSITY) else {
            return Err(ModelError::new("the text gives no log density", EXAMPLE));
        };
        let used: FxHashSet<_> = self.graph().reachable(&[log_density.node()]).into_iter().collect();
        if let Some(name) = variables.iter().find(|name| !used.contains(&values[*name].node())) {
            let message = format!("`{name}` is neither defined nor a variable of the log density");
            return Err(ModelError::new(message, format!("define it, as in `{name} = 1`")));
        }
        if variables.is_empty() {
            return Err(ModelError::new("the log density has no variables", EXAMPLE));
        }
        Ok((variables.iter().map(|name| values[name]).collect(), log_density))
    }
}

/// The names that are used and not defined, in order.
fn variables<'s>(statements: &[Statement<'s>]) -> Result<Vec<&'s str>, ModelError> {
    let definitions = statements.iter().filter(|statement| statement.is_definition());
    let defined: FxHashSet<_> = definitions.map(|statement| statement.name.text).collect();
    let mut variables = Vec::new();
    for statement in statements {
        if statement.form == Form::Ode {
            return Err(ModelError::at(statement.name.span, "a log density has no equations", EXAMPLE));
        }
        for name in statement.mentions().filter(|name| !defined.contains(name.text)) {
            if ["t", "dt"].contains(&name.text) || is_noise(name.text) {
                let message = format!("a log density cannot use `{}`, which is time or noise", name.text);
                return Err(ModelError::at(name.span, message, EXAMPLE));
            }
            if !NOT_VARIABLES.contains(&name.text) {
                variables.push(name.text);
            }
        }
    }
    variables.sort_by_key(|name| (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), *name));
    variables.dedup();
    Ok(variables)
}
