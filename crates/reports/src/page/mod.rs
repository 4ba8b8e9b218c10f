//! A self-contained HTML page: it loads nothing and runs no script. The template escapes all text.

use itoflow::{Error, Result};

pub use crate::document::{Block, Captioned};

/// The whole page, with its images inside it.
pub fn html(title: &str, blocks: &[Block]) -> Result<String> {
    let context = minijinja::context! { title, blocks => minijinja::value::Serde(blocks) };
    let page = minijinja::Environment::new().render_named_str("page.html", include_str!("page.html"), context);
    page.map_err(|error| Error::Other(format!("could not make the page: {error}")))
}
