//! A self-contained HTML page: it loads nothing and runs no script. The template escapes all text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use itoflow::{Error, Result};
use serde::Serialize;

use crate::figure::Figure;
use crate::text::Table;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Block {
    Heading(String),
    Text(String),
    /// Text that stands out.
    Verdict(String),
    Command(String),
    Table(Table),
    /// Small PNG images, each as its caption and its base64.
    Gallery(Vec<[String; 2]>),
    Image {
        description: String,
        media: &'static str,
        base64: String,
    },
}

impl Block {
    pub fn figure(description: &str, figure: &Figure) -> Result<Self> {
        Ok(Self::image(description, "image/png", &figure.png()?))
    }

    /// For a [`Self::Gallery`].
    pub fn captioned(caption: String, png: &[u8]) -> [String; 2] {
        [caption, BASE64.encode(png)]
    }

    pub fn image(description: &str, media: &'static str, bytes: &[u8]) -> Self {
        let base64 = BASE64.encode(bytes);
        Self::Image { description: description.into(), media, base64 }
    }
}

pub fn html(title: &str, blocks: &[Block]) -> Result<String> {
    let context = minijinja::context! { title, blocks => minijinja::value::Serde(blocks) };
    let page = minijinja::Environment::new().render_named_str("page.html", include_str!("page.html"), context);
    page.map_err(|error| Error::Other(format!("could not make the page: {error}")))
}
