//! Picks the figure that suits a run. It is drawn from glimpses, so its cost does not grow with the number of paths.

use std::sync::Arc;

use itoflow::{Density, Error, GlimpseRequest, Mixing, Real, Report, Result, Simulation};

use super::export::{Animation, Format};
use super::panel::{Figure, Span};
use super::view::{THEORY, View};

/// The labels of the glimpses. A run that is drawn in the plane has only the first.
const PATHS: &str = "plot: paths";
const ENDS: &str = "plot: ends";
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
        let names = &outline.names;
        let states = outline.states;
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

    /// The bytes of a file: the animation for a GIF, and otherwise the figure.
    pub fn encode(&self, report: &Report, format: Format) -> Result<Vec<u8>> {
        if format == Format::Gif { self.animation(report)?.gif() } else { self.figure(report)?.encode(format) }
    }

    /// The still picture of a run that went through [`Self::prepare`].
    pub fn figure(&self, report: &Report) -> Result<Figure> {
        let view = self.view(report)?;
        match view.ends {
            None => view.snapshots(),
            Some(_) if report.groups.len() > MAX_PANELS => Ok(view.against_the_parameter()),
            Some(ends) => view.through_time(Some(ends), view.last()),
        }
    }

    /// The same run, as time passes.
    pub fn animation(&self, report: &Report) -> Result<Animation> {
        let view = self.view(report)?;
        let last = view.last();
        let intervals = last.min(FRAMES);
        let times = (0..=intervals).map(|frame| frame * last / intervals);
        if view.ends.is_some() {
            return times.map(|time| view.through_time(None, time)).collect::<Result<_>>().map(Animation);
        }
        let planes = view.planes()?;
        Ok(Animation(times.map(|time| view.scatters(&planes, time)).collect()))
    }

    fn view<'a>(&'a self, report: &'a Report) -> Result<View<'a>> {
        let missing = || Error::input("the run kept nothing to plot", "pass it through `Plot::prepare` first");
        Ok(View {
            report,
            paths: report.glimpse(PATHS).ok_or_else(missing)?,
            ends: report.glimpse(ENDS),
            range: self.range,
            target: self.density.as_ref(),
            mixing: &self.mixing,
        })
    }
}
