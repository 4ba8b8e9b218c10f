//! Evaluates statements into a [`Builder`], checking that each SDE is linear in `dt` and the `dW` names.

use rustc_hash::{FxHashMap, FxHashSet};

use super::functions;
use super::scope::Scope;
use super::syntax::{Form, Name, Statement, Term};
use crate::differential::Differential;
use crate::equations::Calculus;
use crate::error::{ModelError, Span, closest};
use crate::expr::{Builder, Expr};
use crate::op::Binary;

type Result<T> = std::result::Result<T, ModelError>;

#[derive(Clone, Copy)]
enum Value<'a> {
    Plain(Expr<'a>),
    Differential(Differential<'a>),
}

/// A value and the text that it came from.
#[derive(Clone, Copy)]
struct Operand<'a> {
    value: Value<'a>,
    span: Span,
}

struct Resolver<'a, 's> {
    builder: &'a Builder,
    names: FxHashMap<&'s str, Value<'a>>,
    states: FxHashMap<&'s str, Expr<'a>>,
    /// The states that have been given a start.
    started: FxHashSet<&'s str>,
    calculus: Option<Calculus>,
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
    for statement in statements {
        match statement.form {
            Form::Assign => {}
            Form::Calculus(calculus) => resolver.choose_calculus(calculus, statement.name.span)?,
            Form::Stop { is_reversed } | Form::Reflect { is_reversed } => resolver.barrier(statement, is_reversed)?,
            Form::Ode => resolver.ode(statement)?,
            Form::ObserveExisting if resolver.states.contains_key(statement.name.text) => {}
            Form::Observe | Form::ObserveExisting => resolver.observe(statement.name)?,
            Form::StartValue | Form::StartNormal | Form::StartUniform => resolver.start(statement)?,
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
        Self { builder, names, states, started: FxHashSet::default(), calculus: None }
    }

    fn define(&mut self, statement: &Statement<'s>, state: Option<Name>) -> Result<()> {
        let value = match self.evaluate(statement)?[0].value {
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

    fn choose_calculus(&mut self, calculus: Calculus, span: Span) -> Result<()> {
        if self.calculus.replace(calculus).is_some_and(|earlier| earlier != calculus) {
            return Err(ModelError::at(span, "the model names two calculi", "remove one"));
        }
        self.builder.calculus(calculus);
        Ok(())
    }

    fn barrier(&self, statement: &Statement<'s>, is_reversed: bool) -> Result<()> {
        let sides = self.evaluate(statement)?;
        let high = plain(sides[usize::from(is_reversed)])?;
        let low = plain(sides[usize::from(!is_reversed)])?;
        match statement.form {
            Form::Stop { .. } => self.builder.stop_when(high, low),
            _ if is_reversed => self.builder.ceiling(low, high),
            _ => self.builder.floor(high, low),
        }
        Ok(())
    }

    fn ode(&self, statement: &Statement<'s>) -> Result<()> {
        let name = statement.name.text;
        let Operand { value, span } = self.evaluate(statement)?[0];
        let Value::Plain(slope) = value else {
            let help = format!("an SDE is written `d{name} = a*dt + b*dW`");
            return Err(ModelError::at(span, "the right side of an ODE cannot hold dt or dW", help));
        };
        self.builder.ode(self.states[name], slope);
        Ok(())
    }

    fn observe(&self, name: Name) -> Result<()> {
        let value = plain(Operand { value: self.look_up(name)?, span: name.span })?;
        self.builder.observe(name.text, value);
        Ok(())
    }

    fn start(&mut self, statement: &Statement<'s>) -> Result<()> {
        let Name { text, span } = statement.name;
        if !self.started.insert(text) {
            return Err(ModelError::at(span, format!("`{text}` has two starts"), "remove one"));
        }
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
                Term::Negate => match operands[0].value {
                    Value::Plain(value) => Value::Plain(-value),
                    Value::Differential(value) => Value::Differential(-value),
                },
                Term::Binary(op) => self.binary(op, operands[0], operands[1], span)?,
                Term::Reversed(op) => self.binary(op, operands[1], operands[0], span)?,
                Term::Call { name, .. } => self.call(name, operands, span)?,
            };
            stack.truncate(stack.len() - count);
            stack.push(Operand { value, span });
            self.builder.graph().check_size()?;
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
        Ok(Value::Differential(match (op, left.value, right.value) {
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

    fn differential(&self, Operand { value, span }: Operand<'a>) -> Result<Differential<'a>> {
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

fn plain(Operand { value, span }: Operand) -> Result<Expr> {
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
