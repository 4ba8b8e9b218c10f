//! Errors that point at the spot in the text and suggest the fix.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A range of bytes in a model's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub(crate) fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    pub(crate) fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    /// For slicing the text.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// `message`, followed by the lines of `source` that hold this span, with the span underlined.
    pub fn annotate(self, source: &str, message: &str) -> String {
        let snippet = Snippet::source(source).annotation(AnnotationKind::Primary.span(self.range()));
        Renderer::plain().render(&[Level::ERROR.no_name().primary_title(message).element(snippet)])
    }
}

/// A mistake in a model. It prints as the message, the underlined text if there is any, and a `help:` line.
#[derive(Clone, Debug)]
pub struct ModelError {
    /// What is wrong, on one line.
    pub message: String,
    /// The remedy.
    pub help: String,
    /// Where it is, if the model came from text and one place is to blame.
    pub span: Option<Span>,
    annotated: Option<String>,
}

impl ModelError {
    /// An error that points at no place in particular.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), span: None, annotated: None }
    }

    pub(crate) fn at(span: Span, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::new(message, help) }
    }

    pub(crate) fn in_source(self, source: &str) -> Self {
        Self { annotated: self.span.map(|span| span.annotate(source, &self.message)), ..self }
    }
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nhelp: {}", self.annotated.as_ref().unwrap_or(&self.message), self.help)
    }
}

impl std::error::Error for ModelError {}

/// The candidate that `name` is most likely a slip for, if any is near enough.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = name.to_lowercase();
    let length = name.chars().count();
    let allowed = if length > 64 { 0 } else { (length + 1) / 3 };
    let similar_length = candidates.into_iter().filter(|other| other.chars().count().abs_diff(length) <= allowed);
    let distance = |other: &str| match allowed {
        0 => usize::from(other.to_lowercase() != lower),
        _ => strsim::osa_distance(&lower, &other.to_lowercase()),
    };
    let (least, nearest) = similar_length.map(|other| (distance(other), other)).min()?;
    (least <= allowed).then_some(nearest)
}

/// The remedy for a `name` that is not among the `known` ones, which are `plural` (such as "parameters").
pub fn unknown_name_help(name: &str, plural: &str, known: &[&str]) -> String {
    const LISTED: usize = 20;
    match closest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if known.is_empty() => format!("there are no {plural}"),
        None if known.len() > LISTED => format!("the {plural} are {}, ...", known[..LISTED].join(", ")),
        None => format!("the {plural} are {}", known.join(", ")),
    }
}
