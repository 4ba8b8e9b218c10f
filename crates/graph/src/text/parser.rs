//! Tokens to statements, by recursive descent.

use super::lexer::{self, Kind, Token};
use super::syntax::{Expression, Form, LOG_DENSITY, Name, Statement, Term};
use crate::equations::Calculus;
use crate::error::{ModelError, Span, closest};
use crate::limits::MAX_NESTING;
use crate::op::Binary;

type Result<T> = std::result::Result<T, ModelError>;

const STATEMENT_FORMS: &str = "a statement is `a = 1`, `x' = ...`, `dx = ...*dt + ...*dW`, `start x = ...` or \
                               `observe y = ...`";

/// What a text describes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Model,
    /// An expression on its own is read as `logp = ...`.
    Density,
}

pub(super) fn statements(text: &str, dialect: Dialect) -> Result<Vec<Statement<'_>>> {
    let tokens = lexer::tokens(text)?;
    let mut parser = Parser { tokens: &tokens, at: 0, depth: 0, output: Vec::new() };
    let mut statements = Vec::new();
    while parser.at < tokens.len() {
        if parser.peek().kind != Kind::EndOfStatement {
            let is_log_density = dialect == Dialect::Density && parser.is_at_expression();
            statements.push(if is_log_density { parser.log_density()? } else { parser.statement()? });
        }
        parser.at += 1;
    }
    Ok(statements)
}

fn calculus(Name { text, span }: Name) -> Result<Calculus> {
    match text.to_lowercase().as_str() {
        "ito" | "itô" | "itō" => Ok(Calculus::Ito),
        "stratonovich" => Ok(Calculus::Stratonovich),
        _ => Err(ModelError::at(
            span,
            format!("unknown calculus `{text}`"),
            "write `calculus ito` or `calculus stratonovich`",
        )),
    }
}

struct Parser<'t, 's> {
    tokens: &'t [Token<'s>],
    at: usize,
    /// How many brackets, signs and powers enclose the next token.
    depth: usize,
    output: Expression<'s>,
}

impl<'s> Parser<'_, 's> {
    fn peek(&self) -> Token<'s> {
        self.tokens[self.at]
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.peek().kind == Kind::Symbol(symbol);
        self.at += usize::from(found);
        found
    }

    fn eat_name(&mut self) -> Option<Name<'s>> {
        let Token { kind: Kind::Name(text), span } = self.peek() else { return None };
        self.at += 1;
        Some(Name { text, span })
    }

    fn error(&self, message: impl Into<String>, help: impl Into<String>) -> ModelError {
        ModelError::at(self.peek().span, message, help)
    }

    /// Records a term whose text began at `from` and ended with the last token taken.
    fn emit(&mut self, term: Term<'s>, from: Span) {
        self.output.push((term, from.to(self.tokens[self.at - 1].span)));
    }

    fn statement(&mut self) -> Result<Statement<'s>> {
        let Some(first) = self.eat_name() else {
            let continues = matches!(self.peek().kind, Kind::Symbol("+" | "-" | "*" | "/"));
            let help =
                if continues { "to continue a line, end the previous one with the operator" } else { STATEMENT_FORMS };
            return Err(self.error("a statement starts with a name", help));
        };
        if ["stop", "reflect"].contains(&first.text) && !matches!(self.peek().kind, Kind::Symbol("=" | "'")) {
            let form = self.barrier(first)?;
            return self.finish(form, first);
        }
        let (form, name) = match (first.text, self.eat_name()) {
            (_, None) => (self.equation(first)?, first),
            ("start", Some(name)) => (self.start(name)?, name),
            ("observe", Some(name)) => (self.observation(name)?, name),
            ("calculus", Some(name)) => (Form::Calculus(calculus(name)?), first),
            (_, Some(_)) => {
                let meant = closest(first.text, ["start", "observe", "calculus", "stop", "reflect"]);
                let help = meant.map_or(STATEMENT_FORMS.into(), |keyword| format!("did you mean `{keyword}`?"));
                return Err(ModelError::at(first.span, format!("`{}` is not a keyword", first.text), help));
            }
        };
        self.finish(form, name)
    }

    fn is_at_expression(&self) -> bool {
        let mut statement = self.tokens[self.at..].iter().take_while(|token| token.kind != Kind::EndOfStatement);
        let is_keyword = matches!(self.peek().kind, Kind::Name("observe" | "calculus" | "stop" | "reflect"));
        !is_keyword && !statement.any(|token| matches!(token.kind, Kind::Symbol("=" | "~")))
    }

    fn log_density(&mut self) -> Result<Statement<'s>> {
        let span = self.peek().span;
        self.comparison()?;
        self.finish(Form::Assign, Name { text: LOG_DENSITY, span })
    }

    fn finish(&mut self, form: Form, name: Name<'s>) -> Result<Statement<'s>> {
        if self.peek().kind != Kind::EndOfStatement {
            return Err(self.after_expression("the end of the statement"));
        }
        Ok(Statement { form, name, value: std::mem::take(&mut self.output) })
    }

    fn equation(&mut self, Name { text, .. }: Name) -> Result<Form> {
        let form = if self.eat("'") { Form::Ode } else { Form::Assign };
        if !self.eat("=") {
            let help = match self.peek().kind {
                Kind::Symbol("'") => format!("write a second-order equation as two: `{text}' = v; v' = ...`"),
                Kind::Symbol("/") => format!("write an ODE as `{}' = ...`", text.strip_prefix('d').unwrap_or(text)),
                Kind::Symbol("(") => {
                    format!("write `{text} = ...` with no arguments, or `start {text} = ...` for a start")
                }
                Kind::Symbol("~") => format!("a random start is written `start {text} ~ normal(0, 1)`"),
                _ => STATEMENT_FORMS.into(),
            };
            return Err(self.error("expected `=`", help));
        }
        self.comparison().map(|()| form)
    }

    fn barrier(&mut self, keyword: Name) -> Result<Form> {
        let is_stop = keyword.text == "stop";
        let help = if is_stop {
            "write `stop when x >= 1` or `stop when x <= 0`"
        } else {
            "write `reflect x >= 0` or `reflect x <= 1`"
        };
        if is_stop && self.eat_name().is_none_or(|word| word.text != "when") {
            return Err(ModelError::at(keyword.span, "`stop` is followed by `when`", help));
        }
        self.comparison()?;
        let is_reversed = match self.output.pop() {
            Some((Term::Binary(Binary::Less | Binary::LessEqual), _)) => true,
            Some((Term::Reversed(_), _)) => false,
            last => {
                return Err(ModelError::at(last.map_or(keyword.span, |(_, span)| span), "expected `>=` or `<=`", help));
            }
        };
        Ok(if is_stop { Form::Stop { is_reversed } } else { Form::Reflect { is_reversed } })
    }

    fn observation(&mut self, name: Name<'s>) -> Result<Form> {
        if self.eat("=") {
            self.comparison()?;
        } else {
            self.emit(Term::Name(name.text), name.span);
        }
        let is_existing = matches!(self.output[..], [(Term::Name(text), _)] if text == name.text);
        Ok(if is_existing { Form::ObserveExisting } else { Form::Observe })
    }

    fn start(&mut self, Name { text, .. }: Name) -> Result<Form> {
        if self.eat("=") {
            return self.comparison().map(|()| Form::StartValue);
        }
        let help =
            format!("write `start {text} = 1`, `start {text} ~ normal(mean, sd)` or `start {text} ~ uniform(lo, hi)`");
        if !self.eat("~") {
            return Err(self.error("expected `=` or `~`", help));
        }
        self.comparison()?;
        match self.output.pop() {
            Some((Term::Call { name: Name { text: "normal", .. }, arguments: 2 }, _)) => Ok(Form::StartNormal),
            Some((Term::Call { name: Name { text: "uniform", .. }, arguments: 2 }, _)) => Ok(Form::StartUniform),
            last => {
                let span = last.map_or(self.peek().span, |(_, span)| span);
                Err(ModelError::at(span, "expected `normal` or `uniform` with two arguments", help))
            }
        }
    }

    fn comparison_operator(&self) -> Option<Term<'s>> {
        Some(match self.peek().kind {
            Kind::Symbol("<") => Term::Binary(Binary::Less),
            Kind::Symbol("<=") => Term::Binary(Binary::LessEqual),
            Kind::Symbol(">") => Term::Reversed(Binary::Less),
            Kind::Symbol(">=") => Term::Reversed(Binary::LessEqual),
            Kind::Symbol("==") => Term::Binary(Binary::Equal),
            Kind::Symbol("!=") => Term::Binary(Binary::NotEqual),
            _ => return None,
        })
    }

    fn comparison(&mut self) -> Result<()> {
        let from = self.peek().span;
        self.sum()?;
        if let Some(term) = self.comparison_operator() {
            self.at += 1;
            self.sum()?;
            self.emit(term, from);
            if self.comparison_operator().is_some() {
                return Err(self.error("comparisons cannot be chained", "write `a < x < b` as `(a < x)*(x < b)`"));
            }
        }
        Ok(())
    }

    fn sum(&mut self) -> Result<()> {
        self.chain([Binary::Add, Binary::Sub], |parser| parser.chain([Binary::Mul, Binary::Div], Self::signed))
    }

    /// Operands joined from the left by either of two operators.
    fn chain(&mut self, operators: [Binary; 2], operand: fn(&mut Self) -> Result<()>) -> Result<()> {
        let from = self.peek().span;
        operand(self)?;
        while let Some(op) = operators.into_iter().find(|op| self.eat(op.name())) {
            operand(self)?;
            self.emit(Term::Binary(op), from);
        }
        Ok(())
    }

    /// Signs and powers. Every recursion of the grammar passes through here, so the depth is counted here.
    fn signed(&mut self) -> Result<()> {
        if self.depth > MAX_NESTING {
            let message = format!("the expression nests more than {MAX_NESTING} deep");
            return Err(self.error(message, "name its inner parts, as in `a = ...`"));
        }
        self.depth += 1;
        let from = self.peek().span;
        if self.eat("-") {
            self.signed()?;
            self.emit(Term::Negate, from);
        } else if self.eat("+") {
            self.signed()?;
        } else {
            self.atom()?;
            if self.eat("^") {
                self.signed()?;
                self.emit(Term::Binary(Binary::Pow), from);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn atom(&mut self) -> Result<()> {
        let Token { kind, span } = self.peek();
        if let Some(name) = self.eat_name() {
            let term =
                if self.eat("(") { Term::Call { name, arguments: self.arguments()? } } else { Term::Name(name.text) };
            self.emit(term, span);
        } else if let Kind::Number(value) = kind {
            self.at += 1;
            self.emit(Term::Number(value), span);
        } else if self.eat("(") {
            self.comparison()?;
            self.close()?;
        } else {
            return Err(
                self.error("expected a number, a name or `(`", "add the missing value, or remove the extra operator")
            );
        }
        Ok(())
    }

    fn arguments(&mut self) -> Result<usize> {
        let mut count = 0;
        while self.peek().kind != Kind::Symbol(")") {
            self.comparison()?;
            count += 1;
            if !self.eat(",") {
                break;
            }
        }
        self.close().map(|()| count)
    }

    fn close(&mut self) -> Result<()> {
        if self.eat(")") { Ok(()) } else { Err(self.after_expression("`)`")) }
    }

    fn after_expression(&self, expected: &str) -> ModelError {
        let help = match self.peek().kind {
            Kind::Name(_) | Kind::Number(_) | Kind::Symbol("(") => {
                "write `*` to multiply, as in `2*x*dt`, and `;` or a new line between statements"
            }
            Kind::Symbol(",") => "separate statements with `;`, and write decimals with a point",
            Kind::Symbol("=") => "compare with `==`; if this starts a new statement, finish the one before it",
            Kind::Symbol("'") => "a derivative cannot stand on the right; name the slope, as in `f = ...; x' = f`",
            _ => "check the brackets and operators before this",
        };
        self.error(format!("expected an operator or {expected}"), help)
    }
}
