//! A log density in the equation language: definitions, and one expression whose free names are the variables.

use rustc_hash::FxHashSet;

use super::scope::Scope;
use super::syntax::Form;
use super::{functions, resolver, statements};
use crate::{Builder, Expr, ModelError};

pub(super) const LOG_DENSITY: &str = "logp";
const EXAMPLE: &str = "write a log density such as `-(x^2 - 1)^2` or `mu = 2; logp = -(x - mu)^2/2`";

impl Builder {
    /// Declares the text's free names as states, sorted as `x`, `x2`, `x10`, `y`. Returns them and the log density.
    /// The states still need their equations.
    pub fn read_density(&self, text: &str) -> Result<(Vec<Expr<'_>>, Expr<'_>), ModelError> {
        let read = || {
            let statements = statements(text, true)?;
            let defines = |form| matches!(form, Form::Assign | Form::Observe);
            let defined: FxHashSet<_> = statements.iter().filter(|s| defines(s.form)).map(|s| s.name.text).collect();
            let mut variables = Vec::new();
            for statement in &statements {
                if statement.form == Form::Ode {
                    return Err(ModelError::at(statement.name.span, "a log density has no equations", EXAMPLE));
                }
                for name in statement.mentions().filter(|name| !defined.contains(name.text)) {
                    if ["t", "dt"].contains(&name.text) || name.text.starts_with("dW") {
                        let message = format!("a log density cannot use `{}`, which is time or noise", name.text);
                        return Err(ModelError::at(name.span, message, EXAMPLE));
                    }
                    // `e^x` and a function without its brackets are slips, which the resolver explains.
                    if !["pi", "π", "e"].contains(&name.text) && !functions::is_function(name.text) {
                        variables.push(name.text);
                    }
                }
            }
            variables.sort_by_key(|name| (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), *name));
            variables.dedup();
            let values = resolver::resolve(self, &statements, &Scope::new(&statements)?, &variables)?;
            self.close_source(text);
            let log_density =
                values.get(LOG_DENSITY).ok_or_else(|| ModelError::new("the text gives no log density", EXAMPLE))?;
            let used: FxHashSet<_> = self.graph().reachable(&[log_density.node()]).into_iter().collect();
            if let Some(name) = variables.iter().find(|name| !used.contains(&values[*name].node())) {
                let message = format!("`{name}` is neither defined nor a variable of the log density");
                return Err(ModelError::new(message, format!("define it, as in `{name} = 1`")));
            }
            if variables.is_empty() {
                return Err(ModelError::new("the log density has no variables", EXAMPLE));
            }
            Ok((variables.iter().map(|name| values[name]).collect(), *log_density))
        };
        read().map_err(|error: ModelError| error.in_source(text))
    }
}
