//! Picks the figure that suits a run. It is drawn from glimpses, so its cost does not grow with the number of paths.

use std::sync::Arc;

use itoflow::ndarray::{Array1, Axis as ArrayAxis, s};
use itoflow::{Density, Error, Glimpse, GlimpseRequest, Mixing, Real, Report, Result, Simulation, readable};

use super::panel::{Axis, Figure, Mark, Panel, Style, patch};
use super::plane::{Plane, shares_panel};
use super::trajectories::Trajectories;
use super::{Animation, COLOURS, Format, Span, span_of};

const PATHS: &str = "plot: paths";
const ENDS: &str = "plot: ends";
/// Observables of these names are drawn as the normal law of the first state.
const THEORY: [&str; 2] = ["theory_mean", "theory_sd"];
const MAX_PANELS: usize = 12;
const MAX_QUANTITIES: usize = 4;
const FRAMES: usize = 60;

/// The figures of a run.
#[derive(Clone, Default)]
pub struct Plot {
    /// For every axis but time's. By default they fit the paths.
    pub range: Option<Span>,
    /// What the paths aim at.
    pub density: Option<Arc<dyn Density>>,
    /// The verdict on each group.
    pub mixing: Vec<Mixing>,
}

fn is_planar(names: &[String], states: usize, paths: u64, has_density: bool) -> bool {
    states == 2 && paths >= 100 && (has_density || names.len() == 2)
}

impl Plot {
    /// Makes a run keep what its figures need.
    pub fn prepare<'a, T: Real>(&self, simulation: Simulation<'a, T>) -> Result<Simulation<'a, T>> {
        let outline = simulation.outline()?;
        let (names, states) = (&outline.names, outline.states);
        if is_planar(names, states, outline.paths, self.density.is_some()) {
            let request = GlimpseRequest { paths: 10_000, times: FRAMES + 1, groups: 6, quantities: vec![0, 1] };
            return Ok(simulation.glimpse(PATHS, request));
        }
        let (theory, observables): (Vec<_>, Vec<_>) =
            (states..names.len()).partition(|&k| THEORY.contains(&names[k].as_str()));
        let shown_states = states.min(MAX_QUANTITIES - observables.len().min(1));
        let shown: Vec<usize> = (0..shown_states).chain(observables).take(MAX_QUANTITIES).collect();
        let times = if outline.paths <= 4 { 2001 } else { 201 };
        let paths =
            GlimpseRequest { paths: 2000, times, groups: MAX_PANELS, quantities: [&shown[..], &theory].concat() };
        let ends = GlimpseRequest { paths: 50_000, times: 1, groups: MAX_PANELS, quantities: shown };
        Ok(simulation.glimpse(PATHS, paths).glimpse(ENDS, ends))
    }

    pub fn encode(&self, report: &Report, format: Format) -> Result<Vec<u8>> {
        if format == Format::Gif { self.animation(report)?.gif() } else { self.figure(report)?.encode(format) }
    }

    pub fn figure(&self, report: &Report) -> Result<Figure> {
        let view = self.view(report)?;
        match report.glimpse(ENDS) {
            None => view.snapshots(),
            Some(_) if report.groups.len() > MAX_PANELS => Ok(view.against_the_parameter()),
            Some(ends) => view.through_time(Some(ends), view.paths.times.len() - 1),
        }
    }

    pub fn animation(&self, report: &Report) -> Result<Animation> {
        let view = self.view(report)?;
        let last = view.paths.times.len() - 1;
        let frames = (0..=last.min(FRAMES)).map(|frame| frame * last / last.min(FRAMES));
        if report.glimpse(ENDS).is_some() {
            return frames.map(|time| view.through_time(None, time)).collect::<Result<_>>().map(Animation);
        }
        let planes = view.planes()?;
        let frame = |time: usize| {
            let mut figure = Figure::default();
            let side = if planes.len() == 1 { 400.0 } else { 240.0 };
            let panels: Vec<_> =
                (0..planes.len()).map(|group| view.scatter(&mut figure, &planes[group], group, time, side)).collect();
            Figure { rows: panels.chunks(3).map(<[Panel]>::to_vec).collect(), ..figure }
        };
        Ok(Animation(frames.map(frame).collect()))
    }

    fn view<'a>(&'a self, report: &'a Report) -> Result<View<'a>> {
        let missing = || Error::input("the run kept nothing to plot", "pass it through `Plot::prepare` first");
        Ok(View { plot: self, report, paths: report.glimpse(PATHS).ok_or_else(missing)? })
    }
}

/// Groups and times are counted within the glimpse.
struct View<'a> {
    plot: &'a Plot,
    report: &'a Report,
    paths: &'a Glimpse,
}

impl View<'_> {
    fn swept(&self, group: usize) -> Vec<(String, f64)> {
        let values = &self.report.groups[self.paths.groups[group]].values;
        self.report.swept.iter().cloned().zip(values.iter().copied()).collect()
    }

    fn title(&self, group: usize, time: Option<usize>) -> String {
        let values = self.swept(group).into_iter().chain(time.map(|time| ("t".into(), self.paths.times[time])));
        values.map(|(name, value)| format!("{name} = {}", readable(value, 3))).collect::<Vec<_>>().join(", ")
    }

    fn density(&self, group: usize) -> Option<Arc<dyn Density>> {
        let density = self.plot.density.as_ref()?;
        let settings = [self.report.parameters.clone(), self.swept(group)].concat();
        Some(density.with_parameters(&settings).map_or_else(|| density.clone(), Arc::from))
    }

    fn planes(&self) -> Result<Vec<Plane>> {
        let sample = self.paths.values.slice(s![.., ..;10, ..self.paths.values.dim().2.min(2000), ..]);
        let points = sample.to_shape((sample.len() / 2, 2)).map_err(|error| Error::Other(error.to_string()))?;
        let plane = |group| {
            let plane = Plane::around([&self.report.names[0], &self.report.names[1]], points.view(), self.plot.range);
            if let Some(density) = self.density(group) { plane.over(density.as_ref()) } else { Ok(plane) }
        };
        (0..self.paths.groups.len()).map(plane).collect()
    }

    fn scatter(&self, figure: &mut Figure, plane: &Plane, group: usize, time: usize, side: f64) -> Panel {
        plane.scatter(figure, &self.title(group, Some(time)), self.paths.values.slice(s![group, time, .., ..]), side)
    }

    /// Samples above their kernel densities: at a few times, or at the end for each swept value.
    fn snapshots(&self) -> Result<Figure> {
        const SIDE: f64 = 200.0;
        let (planes, times, last) = (self.planes()?, &self.paths.times, self.paths.times.len() - 1);
        let mut columns: Vec<(usize, usize)> = match self.report.saved_times().len() {
            _ if planes.len() > 1 => (0..planes.len()).map(|group| (group, last)).collect(),
            2..=6 => self.report.times.iter().map(|&time| (0, self.paths.nearest(time))).collect(),
            // Most of the change comes early.
            _ => [0.0, 0.1, 0.4, 1.0]
                .map(|part| (0, self.paths.nearest(times[0] + part * (times[last] - times[0]))))
                .into(),
        };
        columns.dedup();
        let (mut figure, mut rows) = (Figure::default(), vec![Vec::new(), Vec::new()]);
        for &(group, time) in &columns {
            rows[0].push(self.scatter(&mut figure, &planes[group], group, time, SIDE));
            rows[1].push(planes[group].contours(&mut figure, self.paths.values.slice(s![group, time, .., ..]), SIDE));
        }
        let verdicts = self.paths.groups.iter().filter_map(|&group| self.plot.mixing.get(group));
        let shares = verdicts.filter(|mixing| mixing.modes.len() > 1);
        let shares: Vec<_> =
            shares.map(|mixing| shares_panel(&mut figure, mixing, times[last], (SIDE, SIDE))).collect();
        if planes.len() == 1 {
            rows[1].extend(shares)
        } else {
            rows.extend((!shares.is_empty()).then_some(shares))
        }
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
            theory: theory.map(|(mean, sd)| [of(mean), of(sd)]),
            target: None,
        }
    }

    fn shown(&self) -> &[usize] {
        self.report.glimpse(ENDS).map_or(&[], |ends| &ends.quantities)
    }

    /// A row for each quantity and a column for each swept value; with many values, only the first quantity.
    fn through_time(&self, ends: Option<&Glimpse>, until: usize) -> Result<Figure> {
        let (groups, times, last) = (self.paths.groups.len(), &self.paths.times, self.paths.times.len() - 1);
        let quantities = if groups > 4 { 1 } else { self.shown().len() };
        let across = match groups {
            4 if quantities == 1 => 2,
            ..=4 => groups,
            _ if self.report.swept.len() > 1 => {
                (1..groups).find(|&k| self.swept(k)[0] != self.swept(0)[0]).unwrap_or(3).clamp(2, 4)
            }
            _ => 3,
        };
        let size = match across {
            1 => (560.0, if quantities == 1 { 300.0 } else { 150.0 }),
            _ => (660.0 / across as f64, 190.0),
        };
        let (time, mut figure) = ((times[0].min(times[last]), times[0].max(times[last])), Figure::default());
        for column in 0..quantities {
            let spans = (0..groups).map(|group| self.trajectories(ends, group, column, last).span());
            let span = self.plot.range.or(spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))).unwrap_or_default();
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
        for y in 0..if states == 2 { 1 } else { states } {
            let x = (y + 1) % states;
            let (across, up) = (figure.rows[x][0].y.clone(), figure.rows[y][0].y.clone());
            let mut panel = Panel::new("", across, up, (190.0, figure.rows[y][0].size.1));
            for path in self.paths.values.slice(s![0, ..=until, .., ..]).axis_iter(ArrayAxis(1)) {
                let points = path.rows().into_iter().map(|state| (state[x], state[y]));
                panel.draw(Mark::Line(points.collect()), Style::new(COLOURS[0], 0.8));
            }
            figure.rows[y].push(panel);
        }
    }

    /// Too many swept values for a panel each: the last saved values against the parameter that varies fastest.
    fn against_the_parameter(&self) -> Figure {
        let (report, mut figure) = (self.report, Figure::default());
        let (parameter, last) = (report.swept.len() - 1, report.times.len() - 1);
        let groups = || report.groups.iter().step_by(report.groups.len().div_ceil(5000));
        for &quantity in self.shown() {
            let summaries: Vec<_> = groups()
                .filter_map(|group| Some((group.values[parameter], group.series(quantity).next_back()?)))
                .collect();
            let x = Axis::new(&report.swept[parameter], span_of(summaries.iter().map(|point| point.0)));
            let values =
                summaries.iter().flat_map(|(_, summary)| [summary.quantiles[1], summary.mean, summary.quantiles[5]]);
            let label = format!("{} at t = {}", report.names[quantity], readable(report.times[last], 4));
            let height = if self.shown().len() == 1 { 300.0 } else { 150.0 };
            let mut panel = Panel::new(
                "",
                x,
                Axis::new(label, self.plot.range.unwrap_or_else(|| span_of(values))),
                (640.0, height),
            );
            let (band, dots) = (Style::new(COLOURS[4], 0.0).faded(0.28), Style::new(COLOURS[0], 1.6));
            if report.paths > 1 {
                let half = 0.45 * (panel.x.span.1 - panel.x.span.0) / summaries.len() as f64;
                let bar = |&(x, summary): &(f64, itoflow::Summary)| {
                    Mark::rectangle((x - half, x + half), (summary.quantiles[1], summary.quantiles[5]))
                };
                figure.explain("5% to 95%", patch, &band);
                figure.explain("mean", Mark::Dots, &dots);
                panel.draw(Mark::Area(summaries.iter().map(bar).collect()), band);
            }
            panel.draw(Mark::Dots(summaries.iter().map(|(x, summary)| (*x, summary.mean)).collect()), dots);
            figure.rows.push(vec![panel]);
        }
        figure
    }
}
