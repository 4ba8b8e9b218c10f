//! Splits text into tokens and decides where statements end.

use crate::error::{ModelError, Span};
use crate::limits::{MAX_TEXT_BYTES, MAX_TOKENS, too_many};
use crate::name::{SUPERSCRIPTS, continues_name, starts_name};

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

/// A stretch of text: one token, or a space or comment, which has no kind.
struct Piece<'s> {
    kind: Option<Kind<'s>>,
    length: usize,
}

/// The tokens of `text`. The last one always ends a statement.
pub(super) fn tokens(text: &str) -> Result<Vec<Token<'_>>, ModelError> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!("the model's text is longer than {} MiB", MAX_TEXT_BYTES >> 20);
        return Err(ModelError::new(message, "name repeated expressions once, as in `r = sqrt(x^2 + y^2)`"));
    }
    let mut tokens: Vec<Token> = Vec::new();
    let mut statement_ends = 0;
    let mut open_brackets = Vec::new();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let previous = tokens.last().map(|token| token.kind);
        let follows_operator = matches!(previous, Some(Kind::Symbol(symbol)) if symbol != ")" && symbol != "'");
        let line_goes_on = follows_operator || !open_brackets.is_empty();
        let Piece { kind, length } = piece(first, &text[at..], at, line_goes_on)?;
        let span = Span::new(at..at + length);
        at += length;
        let Some(kind) = kind else { continue };
        match kind {
            Kind::Symbol("(") => open_brackets.push(span),
            Kind::Symbol(")") if open_brackets.pop().is_none() => {
                return Err(ModelError::at(span, "this `)` closes nothing", "remove it, or add the missing `(`"));
            }
            Kind::EndOfStatement if previous.is_none_or(|previous| previous == kind) => continue,
            Kind::EndOfStatement => statement_ends += 1,
            _ => {}
        }
        tokens.push(Token { kind, span });
        if tokens.len() - statement_ends > MAX_TOKENS {
            return Err(too_many(MAX_TOKENS, "names, numbers and symbols"));
        }
    }
    if let Some(&span) = open_brackets.first() {
        return Err(ModelError::at(span, "this `(` is never closed", "add the missing `)`"));
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::EndOfStatement, span: Span::new(end..end) });
    Ok(tokens)
}

/// The piece that `rest` starts with. `rest` is the text from byte `at` on, and `first` is its first character.
fn piece(first: char, rest: &str, at: usize, line_goes_on: bool) -> Result<Piece<'_>, ModelError> {
    let skip = |length| Piece { kind: None, length };
    Ok(match first {
        '#' => skip(rest.find(['\n', '\r']).unwrap_or(rest.len())),
        '\n' | '\r' if line_goes_on => skip(1),
        '\n' | '\r' | ';' => Piece { kind: Some(Kind::EndOfStatement), length: 1 },
        _ if first.is_whitespace() || first == '\u{feff}' => skip(first.len_utf8()),
        _ if starts_name(first) => {
            let length = rest.find(|c| !continues_name(c)).unwrap_or(rest.len());
            Piece { kind: Some(Kind::Name(&rest[..length])), length }
        }
        _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) => number(rest, at)?,
        _ => symbol(rest).ok_or_else(|| unexpected(first, at))?,
    })
}

fn number(rest: &str, at: usize) -> Result<Piece<'static>, ModelError> {
    let mut length = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
    if let Some(exponent) = rest[length..].strip_prefix(['e', 'E']) {
        let digits = exponent.strip_prefix(['+', '-', '−']).unwrap_or(exponent);
        let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if after.len() < digits.len() {
            length = rest.len() - after.len();
        }
    }
    match rest[..length].replace('−', "-").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(Piece { kind: Some(Kind::Number(value)), length }),
        _ => {
            let help = "write numbers like 2, 0.5 or 1e-3, no larger than 1e308";
            Err(ModelError::at(Span::new(at..at + length), "this is not a usable number", help))
        }
    }
}

fn symbol(rest: &str) -> Option<Piece<'static>> {
    SYMBOLS.iter().find_map(|(symbol, others)| {
        let spelling = std::iter::once(symbol).chain(*others).find(|spelling| rest.starts_with(**spelling))?;
        Some(Piece { kind: Some(Kind::Symbol(symbol)), length: spelling.len() })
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
