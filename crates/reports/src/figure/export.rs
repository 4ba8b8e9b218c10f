//! Figures as SVG, PNG and animated GIF. None needs a font on the machine that makes it or on the one that shows it.

use std::path::Path;
use std::sync::LazyLock;

use itoflow::files::extension;
use itoflow::ndarray::ArrayView2;
use itoflow::{Error, Result};
use rayon::prelude::*;
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{self, FontdbResolver, Tree};

use super::panel::Figure;

/// Pixels of a PNG for each of the layout's, which makes a figure 300 dpi at the width of a page.
const SHARPNESS: f32 = 2.0;
/// In hundredths of a second.
const FRAME_TIME: u16 = 8;
const PAUSE: u16 = 150;

/// The kind of file that a picture is written as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Pixels, at twice the resolution of a screen.
    Png,
    /// Outlines, for any size.
    Svg,
    /// An animation.
    Gif,
}

impl Format {
    /// By the extension of the name.
    pub fn of(path: &Path) -> Result<Self> {
        match extension(path).as_str() {
            "png" => Ok(Self::Png),
            "svg" => Ok(Self::Svg),
            "gif" => Ok(Self::Gif),
            _ => Err(Error::input(
                format!("the name {} does not say which kind of picture to make", path.display()),
                "end it in .png or .svg, or in .gif for an animation",
            )),
        }
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Other(format!("could not draw the figure: {error}"))
}

impl Figure {
    fn tree(&self) -> Result<Tree> {
        static FONTS: LazyLock<FontdbResolver> = LazyLock::new(|| {
            FontdbResolver::new(|| {
                let mut fonts = usvg::fontdb::Database::new();
                fonts.load_font_data(dejavu::sans::regular().to_vec());
                fonts
            })
        });
        let resolvers = usvg::Resolvers { font: &*FONTS, ..Default::default() };
        Tree::from_str(&self.draw(), &usvg::Options::default(), &resolvers).map_err(failed)
    }

    fn pixels(&self, scale: f32) -> Result<Pixmap> {
        let tree = self.tree()?;
        let [width, height] = [tree.size().width(), tree.size().height()].map(|length| (length * scale) as u32);
        let mut pixels = Pixmap::new(width, height).ok_or_else(|| failed("it has no area"))?;
        resvg::render(&tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
        Ok(pixels)
    }

    /// The text of an SVG file. Its letters are outlines.
    pub fn svg(&self) -> Result<String> {
        Ok(self.tree()?.to_string(&usvg::WriteOptions { coordinates_precision: 2, ..Default::default() }))
    }

    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>> {
        self.pixels(SHARPNESS)?.encode_png().map_err(failed)
    }

    /// The bytes of a file. A GIF has only the one frame.
    pub fn encode(&self, format: Format) -> Result<Vec<u8>> {
        match format {
            Format::Png => self.png(),
            Format::Svg => self.svg().map(String::into_bytes),
            Format::Gif => Animation(vec![self.clone()]).gif(),
        }
    }
}

/// Frames of one size.
pub struct Animation(pub Vec<Figure>);

impl Animation {
    /// The bytes of a GIF file. It repeats, with a pause at each end.
    pub fn gif(&self) -> Result<Vec<u8>> {
        let frame = |(index, figure): (usize, &Figure)| {
            let mut pixels = figure.pixels(1.0)?;
            let mut frame =
                gif::Frame::from_rgba_speed(pixels.width() as u16, pixels.height() as u16, pixels.data_mut(), 30);
            frame.delay = if index == 0 || index + 1 == self.0.len() { PAUSE } else { FRAME_TIME };
            frame.make_lzw_pre_encoded();
            Ok(frame)
        };
        let frames: Vec<gif::Frame> = self.0.par_iter().enumerate().map(frame).collect::<Result<_>>()?;
        let width = frames.iter().map(|frame| frame.width).max().unwrap_or(1);
        let height = frames.iter().map(|frame| frame.height).max().unwrap_or(1);
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[]).map_err(failed)?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(failed)?;
        frames.iter().try_for_each(|frame| encoder.write_lzw_pre_encoded_frame(frame)).map_err(failed)?;
        encoder.into_inner().map_err(failed)
    }
}

/// A PNG of images side by side, one from each row. Values from `-reach` to `reach` run from black to white.
pub fn image_strip(images: ArrayView2<f64>, [channels, height, width]: [usize; 3], reach: f64) -> Result<Vec<u8>> {
    // A white column follows each image.
    let pitch = width + 1;
    let strip_width = images.nrows() * pitch;
    let mut pixels = Pixmap::new(strip_width as u32, height as u32).ok_or_else(|| failed("it has no area"))?;
    for (k, pixel) in pixels.data_mut().chunks_mut(4).enumerate() {
        let image = k % strip_width / pitch;
        let x = k % pitch;
        let y = k / strip_width;
        let shade = |channel: usize| {
            let value = images[[image, (channel.min(channels - 1) * height + y) * width + x]];
            ((value / reach + 1.0) * 127.5).round() as u8
        };
        pixel.copy_from_slice(&if x < width { [shade(0), shade(1), shade(2), 255] } else { [255; 4] });
    }
    pixels.encode_png().map_err(failed)
}
