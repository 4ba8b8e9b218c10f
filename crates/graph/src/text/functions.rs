//! The built-in functions.

use super::syntax::Name;
use crate::error::{ModelError, Span, unknown_name_help};
use crate::expr::{Builder, Expr};
use crate::op::{Binary, Unary};

#[derive(Clone, Copy)]
enum Function {
    Unary(Unary),
    Binary(Binary),
    /// Takes two arguments or more.
    Fold(Binary),
    Where,
    LogSumExp,
    Grad,
    Partial,
}

const FUNCTIONS: &[(&str, Function)] = &[
    ("exp", Function::Unary(Unary::Exp)),
    ("log", Function::Unary(Unary::Log)),
    ("sqrt", Function::Unary(Unary::Sqrt)),
    ("abs", Function::Unary(Unary::Abs)),
    ("sign", Function::Unary(Unary::Sign)),
    ("min", Function::Fold(Binary::Min)),
    ("max", Function::Fold(Binary::Max)),
    ("sin", Function::Unary(Unary::Sin)),
    ("cos", Function::Unary(Unary::Cos)),
    ("tan", Function::Unary(Unary::Tan)),
    ("tanh", Function::Unary(Unary::Tanh)),
    ("atan2", Function::Binary(Binary::Atan2)),
    ("pow", Function::Binary(Binary::Pow)),
    ("floor", Function::Unary(Unary::Floor)),
    ("where", Function::Where),
    ("logsumexp", Function::LogSumExp),
    ("grad", Function::Grad),
    ("partial", Function::Partial),
];

pub(super) fn is_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|(known, _)| *known == name)
}

/// The call `name(arguments)`, which is written at `span`.
pub(super) fn call<'a>(
    builder: &'a Builder,
    name: Name,
    arguments: &[Expr<'a>],
    span: Span,
) -> Result<Expr<'a>, ModelError> {
    let Some(&(text, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name.text) else {
        return Err(unknown(name));
    };
    Ok(match (function, arguments) {
        (Function::Unary(op), [x]) => x.unary(op),
        (Function::Binary(op), [a, b]) => a.binary(op, *b),
        (Function::Fold(op), [first, rest @ ..]) if !rest.is_empty() => {
            rest.iter().fold(*first, |a, &b| a.binary(op, b))
        }
        (Function::Where, [condition, a, b]) => condition.select(*a, *b),
        (Function::LogSumExp, [_, ..]) => builder.logsumexp(arguments),
        (Function::Grad, [value, by]) if by.is_variable() => value.grad(*by),
        (Function::Partial, [value, by]) if by.is_variable() => value.partial(*by),
        (Function::Grad | Function::Partial, [_, _]) => {
            let help = format!("pass the name of a state, a definition or `t`, as in `{text}(x^2, x)`");
            return Err(ModelError::at(span, format!("`{text}` needs a variable to differentiate by"), help));
        }
        _ => {
            let pattern = match function {
                Function::Unary(_) => "x",
                Function::Binary(_) => "a, b",
                Function::Fold(_) | Function::LogSumExp => "a, b, ...",
                Function::Where => "condition, a, b",
                Function::Grad | Function::Partial => "expression, x",
            };
            let message = format!("`{text}` has the wrong number of arguments ({})", arguments.len());
            return Err(ModelError::at(span, message, format!("write `{text}({pattern})`")));
        }
    })
}

fn unknown(Name { text, span }: Name) -> ModelError {
    let help = match text {
        "ln" => "the natural logarithm is `log`".into(),
        "log10" | "log2" => format!("write `log(x)/log({})`", &text[3..]),
        "atan" | "arctan" => "write `atan2(x, 1)`".into(),
        "sinh" => "write `(exp(x) - exp(-x))/2`".into(),
        "cosh" => "write `(exp(x) + exp(-x))/2`".into(),
        "ceil" => "write `-floor(-x)`".into(),
        "if" => "write `where(condition, a, b)`".into(),
        "normal" | "uniform" | "randn" | "rand" => {
            "a random start is written `start x ~ normal(mean, sd)`, and noise in an equation is `dW`".into()
        }
        _ => unknown_name_help(text, "functions", &FUNCTIONS.iter().map(|(known, _)| *known).collect::<Vec<_>>()),
    };
    ModelError::at(span, format!("unknown function `{text}`"), help)
}

impl Builder {
    /// A function or an operator, as the language spells it. `None` if there is none with so many operands.
    pub fn apply<'a>(&'a self, name: &str, operands: &[Expr<'a>]) -> Option<Expr<'a>> {
        use Binary::{Add, Div, Equal, Less, LessEqual, Mul, NotEqual, Sub};
        let span = Span::new(0..0);
        let operator = [Add, Sub, Mul, Div, Less, LessEqual, Equal, NotEqual].into_iter().find(|op| op.name() == name);
        match (operator, operands) {
            (Some(Sub), [a]) => Some(-*a),
            (Some(op), [a, b]) => Some(a.binary(op, *b)),
            _ => call(self, Name { text: name, span }, operands, span).ok(),
        }
    }
}
