//! What may be a name. Names go into files and figures, so the rule is the same whichever way a model is made.

/// Unicode counts these as digits, but `x²` is a slip for `x^2`.
pub(crate) const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹";

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

pub(crate) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(crate) fn continues_name(c: char) -> bool {
    let is_accent = ('\u{300}'..='\u{36f}').contains(&c);
    (c.is_alphanumeric() || c == '_' || is_accent) && !SUPERSCRIPTS.contains(c)
}
