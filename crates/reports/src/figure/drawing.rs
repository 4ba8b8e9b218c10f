//! Lays a figure out and draws it as SVG.

use std::fmt::Write;
use std::sync::Arc;

use itoflow::support::readable;
use kuva::TickFormat;
use kuva::backend::svg::SvgBackend;
use kuva::render::axis::add_axes_and_grid;
use kuva::render::color::Color;
use kuva::render::layout::{ComputedLayout, Layout};
use kuva::render::render::{PathData, Primitive, Scene, TextAnchor};

use super::panel::{Axis, Figure, INK, LegendEntry, Mark, Panel, Point, Style};

pub(super) const FONT: &str = "DejaVu Sans";
/// About the mean width of a letter, per pixel of its size.
const LETTER: f64 = 0.54;
const TOP: f64 = 28.0;
const BOTTOM: f64 = 44.0;
const RIGHT: f64 = 12.0;
const TICKS: usize = 5;
const LEGEND_LINE: f64 = 20.0;

impl Axis {
    /// Enough digits to tell the ticks apart, however far from zero they are.
    fn tick_label(&self) -> impl Fn(f64) -> String + Send + Sync + use<> {
        let Self { span: (low, high), is_log, is_integer, .. } = *self;
        let digits =
            if is_log { 2.0 } else { (low.abs().max(high.abs()) / (high - low)).log10().ceil().max(0.0) + 3.0 };
        move |value| match value {
            _ if is_integer && value.fract() != 0.0 => String::new(),
            _ if !is_log && value.abs() < 1e-9 * (high - low) => "0".into(),
            _ => readable(value, digits.min(17.0) as usize).replace('-', "−"),
        }
    }
}

impl Panel {
    fn left_margin(&self) -> f64 {
        let (low, high) = self.y.span;
        let ticks = match self.y.is_log {
            true => kuva::render::render_utils::generate_ticks_log(low, high),
            false => kuva::render::render_utils::generate_ticks(low, high, TICKS),
        };
        let longest = ticks.into_iter().map(self.y.tick_label()).map(|label| label.chars().count()).max().unwrap_or(0);
        if self.y.has_ticks { 32.0 + 7.0 * longest.max(3) as f64 } else { 0.0 }
    }

    /// Draws the axes, and returns the map from their units to pixels.
    fn draw_axes(&self, scene: &mut Scene, left: f64) -> ComputedLayout {
        let (width, height) = self.size;
        let mut layout = Layout::new(self.x.span, self.y.span)
            .with_width(left + width + RIGHT)
            .with_height(TOP + height + BOTTOM)
            .with_force_margins(left, RIGHT)
            .with_force_margins_y(TOP, BOTTOM)
            .with_ticks(TICKS)
            .with_tick_size(11)
            .with_show_grid(self.x.is_log || self.y.is_log)
            .with_x_tick_format(TickFormat::Custom(Arc::new(self.x.tick_label())))
            .with_y_tick_format(TickFormat::Custom(Arc::new(self.y.tick_label())));
        layout.log_x = self.x.is_log;
        layout.log_y = self.y.is_log;
        layout.suppress_x_ticks = !self.x.has_ticks;
        layout.suppress_y_ticks = !self.y.has_ticks;
        // The ends and the ticks are ours, whatever kuva would have chosen.
        let mut frame = ComputedLayout::from_layout(&layout);
        frame.x_range = self.x.span;
        frame.y_range = self.y.span;
        frame.x_ticks = TICKS;
        frame.y_ticks = TICKS;
        frame.recompute_transforms();
        add_axes_and_grid(scene, &frame, &layout);
        frame
    }

    fn draw_into(&self, scene: &mut Scene, left: f64, id: String) {
        let (width, height) = self.size;
        let frame = self.draw_axes(scene, left);
        scene.add(Primitive::ClipStart { x: left, y: TOP, width, height, id });
        // A rasteriser loses its way on coordinates far outside the picture.
        let pixel = |(x, y): Point| (frame.map_x(x).clamp(-1e5, 1e5), frame.map_y(y).clamp(-1e5, 1e5));
        let is_shown = |value: f64, axis: &Axis| value.is_finite() && (value > 0.0 || !axis.is_log);
        let place = |(x, y): Point| (is_shown(x, &self.x) && is_shown(y, &self.y)).then(|| pixel((x, y)));
        for (mark, style) in &self.marks {
            draw(scene, mark, style, place);
        }
        scene.add(Primitive::ClipEnd);
        let middle = left + width / 2.0;
        write(scene, &self.title, (middle, TOP - 9.0), 13, TextAnchor::Middle, None);
        write(scene, &self.x.label, (middle, TOP + height + 36.0), 13, TextAnchor::Middle, None);
        write(scene, &self.y.label, (17.0, TOP + height / 2.0), 13, TextAnchor::Middle, Some(-90.0));
    }
}

fn write(scene: &mut Scene, text: &str, (x, y): Point, size: u32, anchor: TextAnchor, rotate: Option<f64>) {
    // kuva reads what stands between dollar signs as mathematics, and XML has no control characters.
    let content = text.replace('$', "\\$").replace(|c: char| c.is_control() || c > '\u{fffd}' && c < '\u{10000}', " ");
    if !content.is_empty() {
        scene.add(Primitive::Text { x, y, content, size, anchor, rotate, bold: false, color: Some(INK.into()) });
    }
}

/// `place` gives a point's pixel, if it has one.
fn draw(scene: &mut Scene, mark: &Mark, style: &Style, place: impl Fn(Point) -> Option<Point>) {
    match mark {
        Mark::Line(points) => draw_path(scene, trace(points, place, ""), style, false),
        Mark::Area(outlines) => {
            let commands = outlines.iter().map(|outline| trace(outline, &place, "Z")).collect();
            draw_path(scene, commands, style, true);
        }
        Mark::Dots(points) => {
            let (cx, cy) = points.iter().filter_map(|&point| place(point)).unzip();
            scene.add(Primitive::CircleBatch {
                cx,
                cy,
                r: style.width,
                fill: Color::from(&style.colour),
                fill_opacity: Some(style.opacity),
                stroke: None,
                stroke_width: None,
            });
        }
    }
}

/// The commands of an SVG path through some points. The pen is lifted over those that have no place.
fn trace(points: &[Point], place: impl Fn(Point) -> Option<Point>, ending: &str) -> String {
    let mut commands = String::new();
    let mut is_pen_down = false;
    for pixel in points.iter().map(|&point| place(point)) {
        if let Some((x, y)) = pixel {
            let command = if is_pen_down { 'L' } else { 'M' };
            write!(commands, "{command}{x:.2} {y:.2}").expect("a string takes any text");
        }
        is_pen_down = pixel.is_some();
    }
    if is_pen_down {
        commands.push_str(ending);
    }
    commands
}

fn draw_path(scene: &mut Scene, commands: String, style: &Style, is_filled: bool) {
    let colour = || Color::from(&style.colour);
    // The opacity of a whole path would cost the rasteriser a layer of its own.
    let attributes = format!(r#"fill-opacity="{0:.3}" stroke-opacity="{0:.3}" stroke-linejoin="bevel""#, style.opacity);
    let stroke_dasharray = style.dashed.then(|| "5 3".into());
    scene.add(Primitive::GroupStart { transform: None, title: None, extra_attrs: Some(attributes) });
    scene.add(Primitive::Path(Box::new(PathData {
        d: commands,
        fill: is_filled.then(colour),
        stroke: if is_filled { Color::None } else { colour() },
        stroke_width: style.width,
        opacity: None,
        stroke_dasharray,
    })));
    scene.add(Primitive::GroupEnd);
}

impl Figure {
    /// The figure as SVG. Its text still needs a font.
    pub(super) fn draw(&self) -> String {
        let mut scene = Scene { font_family: Some(FONT.into()), ..Scene::new(0.0, 0.0) };
        let margin =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(Panel::left_margin).fold(0.0, f64::max);
        for (r, row) in self.rows.iter().enumerate() {
            let mut x = 0.0;
            for (c, panel) in row.iter().enumerate() {
                let transform = Some(format!("translate({x},{})", scene.height));
                scene.add(Primitive::GroupStart { transform, title: None, extra_attrs: None });
                panel.draw_into(&mut scene, margin(c), format!("panel-{r}-{c}"));
                scene.add(Primitive::GroupEnd);
                x += margin(c) + panel.size.0 + RIGHT;
            }
            scene.width = scene.width.max(x + 6.0);
            scene.height += TOP + BOTTOM + row.iter().map(|panel| panel.size.1).fold(0.0, f64::max);
        }
        self.draw_legend(&mut scene, margin(0));
        SvgBackend::default().render_scene(&scene)
    }

    fn draw_legend(&self, scene: &mut Scene, left: f64) {
        // Past the end of a line, so that the first entry starts one.
        let mut x = scene.width;
        for LegendEntry { label, kind, style } in &self.legend {
            let width = 44.0 + LETTER * 12.0 * label.chars().count() as f64;
            if x + width > scene.width {
                x = left;
                scene.height += LEGEND_LINE;
                scene.width = scene.width.max(left + width);
            }
            let y = scene.height - 12.0;
            let sample = match kind {
                Mark::Line(_) => Mark::Line(vec![(x, y), (x + 22.0, y)]),
                Mark::Dots(_) => Mark::Dots(vec![(x + 16.0, y)]),
                Mark::Area(_) => Mark::Area(vec![Mark::rectangle((x, x + 22.0), (y - 5.0, y + 5.0))]),
            };
            let opacity = if matches!(kind, Mark::Area(_)) { style.opacity } else { style.opacity.max(0.7) };
            draw(scene, &sample, &style.clone().faded(opacity), Some);
            write(scene, label, (x + 28.0, y + 4.0), 12, TextAnchor::Start, None);
            x += width;
        }
    }
}
