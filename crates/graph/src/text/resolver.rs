//! Evaluates statements into a [`Builder`], checking that each SDE is linear in `dt` and the `dW` names.

use rustc_hash::{FxHashMap, FxHashSet};

use super::functions;
use super::scope::Scope;
use super::syntax::{Form, Name, Statement, Term};
use crate::{Binary, Builder, Differential, Expr, ModelError, Span, closest};

type Result<T> = std::result::Result<T, ModelError>;

#[derive(Clone, Copy)]
enum Value<'a> {
    Plain(Expr<'a>),
    Differential(Differential<'a>),
}

/// A value and the text that it came from.
type Operand<'a> = (Value<'a>, Span);

struct Resolver<'a, 's> {
    builder: &'a Builder,
    names: FxHashMap<&'s str, Value<'a>>,
    states: FxHashMap<&'s str, Expr<'a>>,
}

/// `variables` are states that have no equation in the text. Returns the value of each plain name.
pub(super) fn resolve<'a, 's>(
    builder: &'a Builder,
    statements: &[Statement<'s>],
    scope: &Scope<'s>,
    variables: &[&'s str],
) -> Result<FxHashMap<&'s str, Expr<'a>>> {
    let mut resolver = Resolver::new(builder, scope, variables);
    for &index in &scope.definitions {
        resolver.define(&statements[index], scope.state_of[index])?;
    }
    let (mut started, mut chosen) = (FxHashSet::default(), None);
    for statement in statements {
        let name = statement.name;
        match statement.form {
            Form::Assign => {}
            Form::Calculus(calculus) => {
                if chosen.replace(calculus).is_some_and(|earlier| earlier != calculus) {
                    return Err(ModelError::at(name.span, "the model names two calculi", "remove one"));
                }
                builder.calculus(calculus);
            }
            Form::Stop { is_reversed } | Form::Reflect { is_reversed } => {
                let sides = resolver.evaluate(statement)?;
                let (high, low) = (plain(sides[usize::from(is_reversed)])?, plain(sides[usize::from(!is_reversed)])?);
                match statement.form {
                    Form::Stop { .. } => builder.stop_when(high, low),
                    _ if is_reversed => builder.ceiling(low, high),
                    _ => builder.floor(high, low),
                }
            }
            Form::Ode => {
                let misplaced = |span| {
                    let help = format!("an SDE is written `d{} = a*dt + b*dW`", name.text);
                    ModelError::at(span, "the right side of an ODE cannot hold dt or dW", help)
                };
                let slope =
                    plain(resolver.evaluate(statement)?[0]).map_err(|error| error.span.map_or(error, misplaced))?;
                builder.ode(resolver.states[name.text], slope);
            }
            Form::ObserveExisting if resolver.states.contains_key(name.text) => {}
            Form::Observe | Form::ObserveExisting => {
                builder.observe(name.text, plain((resolver.look_up(name)?, name.span))?)
            }
            Form::StartValue | Form::StartNormal | Form::StartUniform => {
                if !started.insert(name.text) {
                    return Err(ModelError::at(name.span, format!("`{}` has two starts", name.text), "remove one"));
                }
                resolver.start(statement)?;
            }
        }
    }
    let plain = |(name, value)| if let Value::Plain(value) = value { Some((name, value)) } else { None };
    Ok(resolver.names.into_iter().filter_map(plain).collect())
}

impl<'a, 's> Resolver<'a, 's> {
    fn new(builder: &'a Builder, scope: &Scope<'s>, variables: &[&'s str]) -> Self {
        let pi = Value::Plain(builder.constant(std::f64::consts::PI));
        let built_in =
            [("pi", pi), ("π", pi), ("t", Value::Plain(builder.time())), ("dt", Value::Differential(builder.dt()))];
        let mut names: FxHashMap<_, _> = built_in.into_iter().collect();
        names.extend(scope.noises.iter().map(|&name| (name, Value::Differential(builder.brownian(name)))));
        let states = scope.state_of.iter().flatten().map(|name| name.text).chain(variables.iter().copied());
        let states: FxHashMap<_, _> = states.map(|name| (name, builder.state(name))).collect();
        names.extend(states.iter().map(|(&name, &state)| (name, Value::Plain(state))));
        Self { builder, names, states }
    }

    fn define(&mut self, statement: &Statement<'s>, state: Option<Name>) -> Result<()> {
        let value = match self.evaluate(statement)?[0].0 {
            Value::Plain(value) => Value::Plain(self.builder.define(statement.name.text, value)),
            Value::Differential(change) => {
                if let Some(state) = state {
                    self.builder.sde(self.states[state.text], change);
                }
                Value::Differential(change)
            }
        };
        self.names.insert(statement.name.text, value);
        Ok(())
    }

    fn start(&self, statement: &Statement<'s>) -> Result<()> {
        let Name { text, span } = statement.name;
        let Some(&state) = self.states.get(text) else {
            let help = if self.names.contains_key(format!("d{text}").as_str()) {
                format!(
                    "`d{text} = ...` has no dt or dW, so it is a definition; write `d{text} = (...)*dt` or `{text}' = ...`"
                )
            } else if let Some(meant) = closest(text, self.states.keys().copied()) {
                format!("did you mean `{meant}`?")
            } else {
                format!("give it an equation: `{text}' = ...` or `d{text} = ...*dt + ...*dW`")
            };
            return Err(ModelError::at(span, format!("`{text}` is not a state"), help));
        };
        let arguments: Vec<_> = self.evaluate(statement)?.into_iter().map(plain).collect::<Result<_>>()?;
        match statement.form {
            Form::StartNormal => self.builder.start_normal(state, arguments[0], arguments[1]),
            Form::StartUniform => self.builder.start_uniform(state, arguments[0], arguments[1]),
            _ => self.builder.start(state, arguments[0]),
        }
        Ok(())
    }

    /// The values that the statement's right side leaves: one, or a distribution's two arguments.
    fn evaluate(&self, statement: &Statement<'s>) -> Result<Vec<Operand<'a>>> {
        let mut stack: Vec<Operand> = Vec::new();
        for &(term, span) in &statement.value {
            self.builder.graph_mut().set_origin(Some(span));
            let count = match term {
                Term::Number(_) | Term::Name(_) => 0,
                Term::Negate => 1,
                Term::Binary(_) | Term::Reversed(_) => 2,
                Term::Call { arguments, .. } => arguments,
            };
            let operands = &stack[stack.len() - count..];
            let value = match term {
                Term::Number(value) => Value::Plain(self.builder.constant(value)),
                Term::Name(text) => self.look_up(Name { text, span })?,
                Term::Negate => match operands[0].0 {
                    Value::Plain(value) => Value::Plain(-value),
                    Value::Differential(value) => Value::Differential(-value),
                },
                Term::Binary(op) => self.binary(op, operands[0], operands[1], span)?,
                Term::Reversed(op) => self.binary(op, operands[1], operands[0], span)?,
                Term::Call { name, .. } => self.call(name, operands, span)?,
            };
            stack.truncate(stack.len() - count);
            stack.push((value, span));
            self.builder.check_size()?;
        }
        Ok(stack)
    }

    fn look_up(&self, Name { text, span }: Name) -> Result<Value<'a>> {
        self.names.get(text).copied().ok_or_else(|| {
            let help = if functions::is_function(text) {
                format!("`{text}` is a function: write `{text}(...)`")
            } else if text == "e" {
                "write `exp(x)` for e^x".into()
            } else if ["dw", "dB", "dZ", "dz"].iter().any(|prefix| text.starts_with(prefix)) {
                "Brownian increments are named dW, dW1, dW_x and so on".into()
            } else if let Some(meant) = closest(text, self.names.keys().copied()) {
                format!("did you mean `{meant}`?")
            } else {
                format!("define it, as in `{text} = 1`, or give it an equation, as in `{text}' = ...`")
            };
            ModelError::at(span, format!("unknown name `{text}`"), help)
        })
    }

    fn binary(&self, op: Binary, left: Operand<'a>, right: Operand<'a>, span: Span) -> Result<Value<'a>> {
        Ok(Value::Differential(match (op, left.0, right.0) {
            (_, Value::Plain(a), Value::Plain(b)) => return Ok(Value::Plain(a.binary(op, b))),
            (Binary::Add, ..) => self.differential(left)? + self.differential(right)?,
            (Binary::Sub, ..) => self.differential(left)? - self.differential(right)?,
            (Binary::Mul, Value::Plain(factor), Value::Differential(d))
            | (Binary::Mul, Value::Differential(d), Value::Plain(factor)) => d * factor,
            (Binary::Div, Value::Differential(d), Value::Plain(divisor)) => d / divisor,
            _ => return Err(not_linear(span)),
        }))
    }

    fn call(&self, name: Name, operands: &[Operand<'a>], span: Span) -> Result<Value<'a>> {
        if let ("where", &[condition, a, b]) = (name.text, operands)
            && (plain(a).is_err() || plain(b).is_err())
        {
            return Ok(Value::Differential(self.differential(a)?.or_else(plain(condition)?, self.differential(b)?)));
        }
        if self.names.contains_key(name.text) && !functions::is_function(name.text) {
            let help = format!("to multiply, write `{}*(...)`", name.text);
            return Err(ModelError::at(name.span, format!("`{}` is not a function", name.text), help));
        }
        let arguments: Vec<_> = operands.iter().map(|&operand| plain(operand)).collect::<Result<_>>()?;
        functions::call(self.builder, name, &arguments, span).map(Value::Plain)
    }

    fn differential(&self, (value, span): Operand<'a>) -> Result<Differential<'a>> {
        match value {
            Value::Differential(differential) => Ok(differential),
            Value::Plain(value) if self.builder.graph().as_constant(value.node()) == Some(0.0) => {
                Ok(Differential::ZERO)
            }
            Value::Plain(_) => {
                let help = "every term of an SDE needs one: multiply a drift by dt, as in `dx = -x*dt + dW`";
                Err(ModelError::at(span, "this term has neither dt nor dW", help))
            }
        }
    }
}

fn plain((value, span): Operand) -> Result<Expr> {
    match value {
        Value::Plain(value) => Ok(value),
        Value::Differential(_) => Err(not_linear(span)),
    }
}

fn not_linear(span: Span) -> ModelError {
    let help =
        "they belong only in an SDE, which is linear in them: `dx = a*dt + b*dW` (dW already carries its sqrt(dt))";
    ModelError::at(span, "dt and dW cannot be used like this", help)
}
