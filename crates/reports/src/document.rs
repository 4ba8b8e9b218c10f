//! A document is a list of blocks, which the terminal and an HTML page each show in their own way.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use itoflow::Result;
use serde::Serialize;

use crate::figure::Figure;
use crate::layout::Table;

/// One part of a document. The terminal leaves out the images.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Block {
    /// The title of a section.
    Heading(String),
    /// A paragraph, which is wrapped to fit.
    Text(String),
    /// Text that stands out.
    Verdict(String),
    /// A command line, which is never wrapped.
    Command(String),
    /// Aligned columns.
    Table(Table),
    /// Small images side by side.
    Gallery(Vec<Captioned>),
    /// A picture at the width of the page.
    Image {
        /// For those who cannot see it.
        description: String,
        /// Its media type, such as `image/png`.
        media: &'static str,
        /// The bytes of its file.
        base64: String,
    },
}

/// An image of a [`Block::Gallery`].
#[derive(Clone, Debug, Serialize)]
pub struct Captioned {
    caption: String,
    base64: String,
}

impl Block {
    /// The figure as a PNG image.
    pub fn figure(description: &str, figure: &Figure) -> Result<Self> {
        Ok(Self::image(description, "image/png", &figure.png()?))
    }

    /// For a [`Self::Gallery`].
    pub fn captioned(caption: String, png: &[u8]) -> Captioned {
        Captioned { caption, base64: BASE64.encode(png) }
    }

    /// An image from the bytes of its file.
    pub fn image(description: &str, media: &'static str, bytes: &[u8]) -> Self {
        Self::Image { description: description.into(), media, base64: BASE64.encode(bytes) }
    }
}
