//! The equation language: text to tokens, tokens to statements, statements to a graph.

mod density;
mod functions;
mod lexer;
mod parser;
mod resolver;
mod scope;
mod syntax;

pub(crate) use self::lexer::is_name;
use crate::{Builder, Equations, ModelError};

/// The longest model text.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// The most names, numbers and symbols in one.
pub const MAX_TOKENS: usize = 2_000_000;
/// The most states in one.
pub const MAX_STATES: usize = 100_000;
/// How deeply brackets, signs and powers may nest.
pub const MAX_NESTING: usize = 200;

/// Reads a model.
///
/// ```
/// let equations = itoflow_graph::parse("theta = 0.7; dx = -theta*x*dt + dW; start x = 2").unwrap();
/// assert_eq!(equations.states[0].name, "x");
/// ```
pub fn parse(text: &str) -> Result<Equations, ModelError> {
    let read = || {
        let builder = Builder::new();
        let statements = statements(text, false)?;
        resolver::resolve(&builder, &statements, &scope::Scope::new(&statements)?, &[])?;
        builder.close_source(text);
        builder.finish()
    };
    read().map_err(|error: ModelError| error.in_source(text))
}

/// With `is_density`, an expression on its own is read as `logp = ...`.
fn statements(text: &str, is_density: bool) -> Result<Vec<syntax::Statement<'_>>, ModelError> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!("the model's text is longer than {} MiB", MAX_TEXT_BYTES >> 20);
        return Err(ModelError::new(message, "name repeated expressions once, as in `r = sqrt(x^2 + y^2)`"));
    }
    parser::statements(&lexer::tokens(text)?, is_density)
}
