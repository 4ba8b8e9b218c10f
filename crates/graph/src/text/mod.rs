//! The equation language: text to tokens, tokens to statements, statements to a graph.

mod density;
mod functions;
mod lexer;
mod parser;
mod resolver;
mod scope;
mod syntax;

use self::parser::Dialect;
use self::scope::Scope;
use crate::equations::Equations;
use crate::error::ModelError;
use crate::expr::Builder;

/// Reads a model.
///
/// ```
/// let equations = itoflow_graph::parse("theta = 0.7; dx = -theta*x*dt + dW; start x = 2").unwrap();
/// assert_eq!(equations.states[0].name, "x");
/// ```
pub fn parse(text: &str) -> Result<Equations, ModelError> {
    let read = || {
        let builder = Builder::new();
        let statements = parser::statements(text, Dialect::Model)?;
        resolver::resolve(&builder, &statements, &Scope::new(&statements)?, &[])?;
        builder.close_source(text);
        builder.finish()
    };
    read().map_err(|error: ModelError| error.in_source(text))
}
