//! Each kind of figure of a run, made from its glimpses.

use std::sync::Arc;

use itoflow::ndarray::{Array1, ArrayView2, Axis as ArrayAxis, s};
use itoflow::support::readable;
use itoflow::{Density, Error, Glimpse, Mixing, Report, Result};

use super::panel::{Axis, COLOURS, Figure, Mark, Panel, Size, Span, Style, patch, span_of};
use super::plane::{Plane, shares_panel};
use super::trajectories::{Theory, Trajectories, band_style};

/// Observables of these names are drawn as the normal law of the first state.
pub(super) const THEORY: [&str; 2] = ["theory_mean", "theory_sd"];
/// The most swept values that are drawn against their parameter.
const MAX_POINTS: usize = 5000;

/// Groups and times are counted within the glimpse.
pub(super) struct View<'a> {
    pub report: &'a Report,
    pub paths: &'a Glimpse,
    /// More paths at the last time, unless the run is drawn in the plane.
    pub ends: Option<&'a Glimpse>,
    pub range: Option<Span>,
    pub target: Option<&'a Arc<dyn Density>>,
    pub mixing: &'a [Mixing],
}

/// One group at one time.
#[derive(Clone, Copy, PartialEq)]
struct Snapshot {
    group: usize,
    time: usize,
}

/// A quantity at the last time, for one swept value.
struct Outcome {
    parameter: f64,
    mean: f64,
    /// From 5% to 95%.
    band: Span,
}

impl View<'_> {
    /// The number of the last time.
    pub fn last(&self) -> usize {
        self.paths.times.len() - 1
    }

    fn swept(&self, group: usize) -> Vec<(String, f64)> {
        let values = &self.report.groups[self.paths.groups[group]].values;
        self.report.swept.iter().cloned().zip(values.iter().copied()).collect()
    }

    fn title(&self, group: usize, time: Option<usize>) -> String {
        let values = self.swept(group).into_iter().chain(time.map(|time| ("t".into(), self.paths.times[time])));
        values.map(|(name, value)| format!("{name} = {}", readable(value, 3))).collect::<Vec<_>>().join(", ")
    }

    fn density(&self, group: usize) -> Option<Arc<dyn Density>> {
        let density = self.target?;
        let settings = [self.report.parameters.clone(), self.swept(group)].concat();
        Some(density.with_parameters(&settings).map_or_else(|| density.clone(), Arc::from))
    }

    /// The axes and the background for each group.
    pub fn planes(&self) -> Result<Vec<Plane>> {
        let sample = self.paths.values.slice(s![.., ..;10, ..self.paths.values.dim().2.min(2000), ..]);
        let points = sample.to_shape((sample.len() / 2, 2)).map_err(|error| Error::Other(error.to_string()))?;
        let plane = |group| {
            let plane = Plane::around([&self.report.names[0], &self.report.names[1]], points.view(), self.range);
            if let Some(density) = self.density(group) { plane.over(density.as_ref()) } else { Ok(plane) }
        };
        (0..self.paths.groups.len()).map(plane).collect()
    }

    fn samples(&self, Snapshot { group, time }: Snapshot) -> ArrayView2<'_, f64> {
        self.paths.values.slice(s![group, time, .., ..])
    }

    fn scatter(&self, figure: &mut Figure, planes: &[Plane], at: Snapshot, side: f64) -> Panel {
        planes[at.group].scatter(figure, &self.title(at.group, Some(at.time)), self.samples(at), side)
    }

    /// A frame of an animation: the samples of every group at one time.
    pub fn scatters(&self, planes: &[Plane], time: usize) -> Figure {
        let side = if planes.len() == 1 { 400.0 } else { 240.0 };
        let mut figure = Figure::default();
        let scatter = |group| self.scatter(&mut figure, planes, Snapshot { group, time }, side);
        let panels: Vec<_> = (0..planes.len()).map(scatter).collect();
        Figure { rows: panels.chunks(3).map(<[Panel]>::to_vec).collect(), ..figure }
    }

    /// A few times, or the end for each swept value.
    fn chosen_snapshots(&self) -> Vec<Snapshot> {
        let groups = self.paths.groups.len();
        let near = |time: f64| Snapshot { group: 0, time: self.paths.nearest(time) };
        let start = self.paths.times[0];
        let end = self.paths.times[self.last()];
        let mut snapshots: Vec<Snapshot> = match self.report.saved_times().len() {
            _ if groups > 1 => (0..groups).map(|group| Snapshot { group, time: self.last() }).collect(),
            2..=6 => self.report.times.iter().copied().map(near).collect(),
            // Most of the change comes early.
            _ => [0.0, 0.1, 0.4, 1.0].map(|part| near(start + part * (end - start))).into(),
        };
        snapshots.dedup();
        snapshots
    }

    /// Samples above their kernel densities, with the shares of the modes if there are several.
    pub fn snapshots(&self) -> Result<Figure> {
        const SIDE: f64 = 200.0;
        let planes = self.planes()?;
        let mut figure = Figure::default();
        let mut scatters = Vec::new();
        let mut contours = Vec::new();
        for at in self.chosen_snapshots() {
            scatters.push(self.scatter(&mut figure, &planes, at, SIDE));
            contours.push(planes[at.group].contours(&mut figure, self.samples(at), SIDE));
        }
        let mut shares = Vec::new();
        for mixing in self.paths.groups.iter().filter_map(|&group| self.mixing.get(group)) {
            if mixing.modes.len() > 1 {
                shares.push(shares_panel(&mut figure, mixing, self.paths.times[self.last()], (SIDE, SIDE)));
            }
        }
        if planes.len() == 1 {
            contours.append(&mut shares);
        }
        let rows = [scatters, contours, shares].into_iter().filter(|row| !row.is_empty()).collect();
        Ok(Figure { rows, ..figure })
    }

    fn trajectories<'a>(
        &'a self,
        ends: Option<&'a Glimpse>,
        group: usize,
        column: usize,
        until: usize,
    ) -> Trajectories<'a> {
        let of = |column: usize| self.paths.values.slice(s![group, ..=until, .., column]);
        let named = |name| self.paths.quantities.iter().position(|&quantity| self.report.names[quantity] == name);
        let theory = named(THEORY[0]).zip(named(THEORY[1])).filter(|_| column == 0);
        Trajectories {
            name: &self.report.names[self.paths.quantities[column]],
            times: &self.paths.times[..=until],
            values: of(column),
            ends: ends.map_or(of(column).index_axis_move(ArrayAxis(0), until), |ends| {
                ends.values.slice(s![group, 0, .., column])
            }),
            theory: theory.map(|(mean, sd)| Theory { mean: of(mean), sd: of(sd) }),
            target: None,
        }
    }

    /// The quantities that get panels.
    fn shown(&self) -> &[usize] {
        self.ends.map_or(&[], |ends| &ends.quantities)
    }

    /// How many groups stand side by side. With two sweeps, a row has one value of the first.
    fn groups_across(&self, quantities: usize) -> usize {
        match self.paths.groups.len() {
            4 if quantities == 1 => 2,
            groups @ ..=4 => groups,
            groups if self.report.swept.len() > 1 => {
                (1..groups).find(|&k| self.swept(k)[0] != self.swept(0)[0]).unwrap_or(3).clamp(2, 4)
            }
            _ => 3,
        }
    }

    /// A row for each quantity and a column for each swept value; with many values, only the first quantity.
    pub fn through_time(&self, ends: Option<&Glimpse>, until: usize) -> Result<Figure> {
        let groups = self.paths.groups.len();
        let quantities = if groups > 4 { 1 } else { self.shown().len() };
        let across = self.groups_across(quantities);
        let size: Size = match across {
            1 => (560.0, row_height(quantities)),
            _ => (660.0 / across as f64, 190.0),
        };
        let last = self.last();
        let [start, end] = [0, last].map(|time| self.paths.times[time]);
        let time: Span = (start.min(end), start.max(end));
        let mut figure = Figure::default();
        for column in 0..quantities {
            let spans = (0..groups).map(|group| self.trajectories(ends, group, column, last).span());
            let span = self.range.or(spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))).unwrap_or_default();
            for group in 0..groups {
                let points = Array1::linspace(span.0, span.1, 400).insert_axis(ArrayAxis(1));
                let density = self.density(group).filter(|density| density.dimension() == 1 && column == 0);
                let target = density.map(|density| density.log_density(points.view())).transpose()?;
                let trajectories = Trajectories { target, ..self.trajectories(ends, group, column, until) };
                let title = if column == 0 { self.title(group, None) } else { String::new() };
                let panels = trajectories.panels(&mut figure, &title, [time, span], size);
                match figure.rows.last_mut() {
                    Some(row) if group % across > 0 => row.extend(panels),
                    _ => figure.rows.push(panels),
                }
            }
        }
        if groups == 1 && self.report.paths <= 4 && (2..=3).contains(&self.report.states) {
            self.add_phase_portraits(&mut figure, until);
        }
        Ok(figure)
    }

    /// Beside each state's row, that state against the next.
    fn add_phase_portraits(&self, figure: &mut Figure, until: usize) {
        let states = self.report.states;
        let pairs = if states == 2 { 1 } else { states };
        for y in 0..pairs {
            let x = (y + 1) % states;
            let across = figure.rows[x][0].y.clone();
            let up = figure.rows[y][0].y.clone();
            let mut panel = Panel::new("", across, up, (190.0, figure.rows[y][0].size.1));
            for path in self.paths.values.slice(s![0, ..=until, .., ..]).axis_iter(ArrayAxis(1)) {
                let points = path.rows().into_iter().map(|state| (state[x], state[y]));
                panel.draw(Mark::Line(points.collect()), Style::new(COLOURS[0], 0.8));
            }
            figure.rows[y].push(panel);
        }
    }

    /// Too many swept values for a panel each: the last saved values against the parameter that varies fastest.
    pub fn against_the_parameter(&self) -> Figure {
        let mut figure = Figure::default();
        let rows = self.shown().iter().map(|&quantity| vec![self.sweep_panel(&mut figure, quantity)]).collect();
        Figure { rows, ..figure }
    }

    fn sweep_panel(&self, figure: &mut Figure, quantity: usize) -> Panel {
        let report = self.report;
        let fastest = report.swept.len() - 1;
        let mut outcomes = Vec::new();
        for group in report.groups.iter().step_by(report.groups.len().div_ceil(MAX_POINTS)) {
            if let Some(summary) = group.series(quantity).next_back() {
                let [_, low, .., high, _] = summary.quantiles;
                outcomes.push(Outcome { parameter: group.values[fastest], mean: summary.mean, band: (low, high) });
            }
        }
        let x = Axis::new(&report.swept[fastest], span_of(outcomes.iter().map(|outcome| outcome.parameter)));
        let values = outcomes.iter().flat_map(|outcome| [outcome.band.0, outcome.mean, outcome.band.1]);
        let label = format!("{} at t = {}", report.names[quantity], readable(report.times[report.times.len() - 1], 4));
        let y = Axis::new(label, self.range.unwrap_or_else(|| span_of(values)));
        let mut panel = Panel::new("", x, y, (640.0, row_height(self.shown().len())));

        let dots = Style::new(COLOURS[0], 1.6);
        if report.paths > 1 {
            let half = 0.45 * (panel.x.span.1 - panel.x.span.0) / outcomes.len() as f64;
            let bar =
                |outcome: &Outcome| Mark::rectangle((outcome.parameter - half, outcome.parameter + half), outcome.band);
            figure.explain("5% to 95%", patch, &band_style());
            figure.explain("mean", Mark::Dots, &dots);
            panel.draw(Mark::Area(outcomes.iter().map(bar).collect()), band_style());
        }
        panel.draw(Mark::Dots(outcomes.iter().map(|outcome| (outcome.parameter, outcome.mean)).collect()), dots);
        panel
    }
}

/// Of a panel as wide as the figure, where there are so many rows of them.
fn row_height(rows: usize) -> f64 {
    if rows == 1 { 300.0 } else { 150.0 }
}
