//! Statements as they were written, before names are resolved.

use crate::equations::Calculus;
use crate::error::Span;
use crate::op::Binary;

/// The name that a density's bare expression defines.
pub(super) const LOG_DENSITY: &str = "logp";

#[derive(Clone, Copy, Debug)]
pub(super) enum Term<'s> {
    Number(f64),
    Name(&'s str),
    Negate,
    Binary(Binary),
    /// A comparison written the other way round: `a > b` is `b < a`.
    Reversed(Binary),
    Call {
        name: Name<'s>,
        arguments: usize,
    },
}

/// An expression in postfix order, so that a sum of a million terms needs no recursion. Each term comes with the
/// span of the subexpression that it completes.
pub(super) type Expression<'s> = Vec<(Term<'s>, Span)>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// `name = ...`: a definition, or an SDE if it holds `dt` or `dW`.
    Assign,
    Ode,
    Observe,
    /// `observe name`, for a value that is defined elsewhere.
    ObserveExisting,
    StartValue,
    /// The expression leaves the distribution's two arguments.
    StartNormal,
    StartUniform,
    Calculus(Calculus),
    /// The expression leaves the two sides. `is_reversed` is for `<=`, whose first side is the lower.
    Stop {
        is_reversed: bool,
    },
    Reflect {
        is_reversed: bool,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Statement<'s> {
    pub form: Form,
    pub name: Name<'s>,
    pub value: Expression<'s>,
}

impl<'s> Statement<'s> {
    /// Whether it gives its name a value that other statements can use.
    pub fn is_definition(&self) -> bool {
        matches!(self.form, Form::Assign | Form::Observe)
    }

    /// The names on the right side.
    pub fn mentions(&self) -> impl Iterator<Item = Name<'s>> {
        self.value.iter().filter_map(|&(term, span)| match term {
            Term::Name(text) => Some(Name { text, span }),
            _ => None,
        })
    }
}
