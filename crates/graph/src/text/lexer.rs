//! Splits text into tokens and decides where statements end.

use super::MAX_TOKENS;
use crate::builder::TOO_LARGE;
use crate::{ModelError, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind<'s> {
    Number(f64),
    Name(&'s str),
    /// An operator or bracket, in its ASCII spelling.
    Symbol(&'static str),
    EndOfStatement,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'s> {
    pub kind: Kind<'s>,
    pub span: Span,
}

/// Each symbol and its other spellings, which are what word processors and papers put in its place.
const SYMBOLS: &[(&str, &[&str])] = &[
    ("^", &["**"]),
    ("<=", &["≤"]),
    (">=", &["≥"]),
    ("==", &[]),
    ("!=", &["≠"]),
    ("+", &[]),
    ("-", &["−", "–"]),
    ("*", &["×", "·", "⋅", "∗"]),
    ("/", &[]),
    ("<", &[]),
    (">", &[]),
    ("=", &[]),
    ("~", &["∼"]),
    (",", &[]),
    ("(", &[]),
    (")", &[]),
    ("'", &["′", "’"]),
];

const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";

/// The tokens of `text`. The last one always ends a statement.
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, ModelError> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut open_brackets = Vec::new();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let prefix = |keep: &dyn Fn(char) -> bool| rest.find(|c| !keep(c)).unwrap_or(rest.len());
        let (kind, length) = match first {
            '#' => (None, prefix(&|c| c != '\n' && c != '\r')),
            ';' => (Some(Kind::EndOfStatement), 1),
            '\n' | '\r' => {
                let after_operator =
                    matches!(tokens.last(), Some(Token { kind: Kind::Symbol(s), .. }) if !")'".contains(s));
                ((open_brackets.is_empty() && !after_operator).then_some(Kind::EndOfStatement), 1)
            }
            _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            _ if starts_name(first) => {
                let length = prefix(&continues_name);
                (Some(Kind::Name(&rest[..length])), length)
            }
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => number(rest, at)?,
            _ => symbol(rest).ok_or_else(|| unexpected(first, at))?,
        };
        let span = Span::new(at..at + length);
        match kind {
            Some(Kind::Symbol("(")) => open_brackets.push(span),
            Some(Kind::Symbol(")")) if open_brackets.pop().is_none() => {
                return Err(ModelError::at(span, "this `)` closes nothing", "remove it, or add the missing `(`"));
            }
            _ => {}
        }
        let is_blank = kind == Some(Kind::EndOfStatement) && tokens.last().is_none_or(|last| Some(last.kind) == kind);
        tokens.extend(kind.filter(|_| !is_blank).map(|kind| Token { kind, span }));
        if tokens.len() > MAX_TOKENS {
            let message = format!("the model has more than {MAX_TOKENS} names, numbers and symbols");
            return Err(ModelError::new(message, TOO_LARGE));
        }
        at += length;
    }
    if let Some(&span) = open_brackets.first() {
        return Err(ModelError::at(span, "this `(` is never closed", "add the missing `)`"));
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::EndOfStatement, span: Span::new(end..end) });
    Ok(tokens)
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    let is_accent = ('\u{300}'..='\u{36f}').contains(&c);
    (c.is_alphanumeric() || c == '_' || is_accent) && !SUPERSCRIPTS.contains(c)
}

fn number(rest: &str, at: usize) -> Result<(Option<Kind<'static>>, usize), ModelError> {
    let mut length = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
    if let Some(exponent) = rest[length..].strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-', '−']).unwrap_or(exponent);
        let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if after.len() < digits.len() {
            length = rest.len() - after.len();
        }
    }
    match rest[..length].replace('−', "-").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((Some(Kind::Number(value)), length)),
        _ => {
            let help = "write numbers like 2, 0.5 or 1e-3, no larger than 1e308";
            Err(ModelError::at(Span::new(at..at + length), "this is not a usable number", help))
        }
    }
}

fn symbol(rest: &str) -> Option<(Option<Kind<'static>>, usize)> {
    SYMBOLS.iter().find_map(|(symbol, others)| {
        let spelling = std::iter::once(symbol).chain(*others).find(|spelling| rest.starts_with(**spelling))?;
        Some((Some(Kind::Symbol(symbol)), spelling.len()))
    })
}

fn unexpected(character: char, at: usize) -> ModelError {
    let help = match character {
        '[' | ']' | '{' | '}' => "group with ( ), and give each component its own name, such as x1 and x2",
        '.' => "functions have no prefix: write `exp(x)`, not `np.exp(x)`",
        '&' | '|' => "comparisons are worth 1 or 0: write `(a > 0)*(b > 0)` for and, `max(a > 0, b > 0)` for or",
        '%' => "comments start with #, and the remainder of a/b is `a - b*floor(a/b)`",
        '√' => "write `sqrt(x)`",
        _ if SUPERSCRIPTS.contains(character) => "write powers with ^, as in `x^2`",
        _ => "the operators are + - * / ^ and the comparisons, and comments start with #",
    };
    let span = Span::new(at..at + character.len_utf8());
    ModelError::at(span, format!("unexpected character `{}`", character.escape_debug()), help)
}
