//! The grids of times at which a sampler calls its network.

use std::fmt;
use std::str::FromStr;

use itoflow::{Error, Result, require};

use super::names::{choose, stored_as_text};
use super::path::Path;
use super::schedule::{Level, Span};

/// Pure noise has no logarithm, so grids in `σ/α` are laid out from this value there.
const NOISIEST_RATIO: f64 = 80.0;
/// The root of `σ/α` in which the Karras grid is uniform.
const KARRAS_ROOT: f64 = 7.0;
/// A grid that was rounded to f32 may start before the span by this much of it.
const ROUNDING: f64 = 1e-6;

/// Where the network is called. One more step then goes to the path's end.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Spacing {
    /// In the schedule's own time.
    #[default]
    Uniform,
    /// Uniform in `log(α/σ)`.
    LogSnr,
    /// Uniform in `(σ/α)^(1/7)`, after Karras and others (2022).
    Karras,
    /// The time at which each step starts.
    Given(Vec<f64>),
}

impl fmt::Display for Spacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => f.write_str("uniform"),
            Self::LogSnr => f.write_str("logsnr"),
            Self::Karras => f.write_str("karras"),
            Self::Given(times) => f.write_str(&times.iter().map(f64::to_string).collect::<Vec<_>>().join(",")),
        }
    }
}

impl FromStr for Spacing {
    type Err = Error;

    /// A name, or a list of times, in which a repeated one counts once.
    fn from_str(text: &str) -> Result<Self> {
        if let Ok(times) = itoflow::files::parse_list(text) {
            return Ok(Self::Given(without_repeats(&times)));
        }
        let choices = [("uniform", Self::Uniform), ("logsnr", Self::LogSnr), ("karras", Self::Karras)];
        choose(&text.replace('-', ""), "grid", &choices)
    }
}

stored_as_text!(Spacing);

/// diffusers repeats times that round to the same whole number, and those at which a method calls twice. The second may
/// differ by rounding, and a multistep method would divide by that gap.
fn without_repeats(times: &[f64]) -> Vec<f64> {
    let size = times.iter().fold(0.0, |size, time| time.abs().max(size));
    let mut kept: Vec<f64> = Vec::new();
    for &time in times {
        let is_repeat = match kept[..] {
            [] => false,
            [only] => time == only,
            [.., earlier, last] => (time - last).abs() <= (0.01 * (last - earlier).abs()).min(1e-5 * size),
        };
        if !is_repeat {
            kept.push(time);
        }
    }
    kept
}

impl Spacing {
    /// The start of each step, and then the path's end.
    pub(super) fn levels(&self, path: &Path, steps: usize) -> Result<Vec<Level>> {
        let mut levels: Vec<Level> = (0..steps).map(|step| self.level(path, step, steps)).collect();
        let span = path.span();
        let is_usable =
            |level: &Level| span.progress(level.time) >= -ROUNDING && path.schedule().has_noise_at(level.time);
        let direction = (span.clean - span.noisy).signum();
        let advances = |a: &Level, b: &Level| direction * a.time < direction * b.time && a.log_snr() != b.log_snr();
        let Span { noisy, clean } = span;
        require!(
            levels.iter().all(is_usable) && levels.is_sorted_by(advances),
            "the grid's times do not run steadily from noise toward data",
            "give the time at which each step starts, from {noisy} toward {clean}; the last step goes to the data by itself"
        );
        levels.push(path.end());
        Ok(levels)
    }

    /// Where one of so many steps starts.
    fn level(&self, path: &Path, step: usize, steps: usize) -> Level {
        let schedule = path.schedule();
        let span = path.span();
        let log_snr_at = |time: f64| {
            let log_snr = schedule.at(time).log_snr();
            if log_snr.is_finite() { log_snr } else { -libm::log(NOISIEST_RATIO) }
        };
        // If the samples keep the span's last noise, a step that started there would have nowhere to go.
        let gaps = if path.end().sigma > 0.0 { steps } else { steps - 1 };
        let uniform_in = |measure: &dyn Fn(f64) -> f64| {
            let ends = Span { noisy: measure(log_snr_at(span.noisy)), clean: measure(log_snr_at(span.clean)) };
            ends.part_way(step as f64, gaps as f64)
        };
        match self {
            Self::Given(times) => schedule.at(times[step]),
            _ if step == 0 => schedule.at(span.noisy),
            Self::Uniform => {
                let clean = schedule.line().unwrap_or(span).clean;
                schedule.at(Span { clean, ..span }.part_way(step as f64, steps as f64))
            }
            Self::LogSnr => schedule.with_log_snr(uniform_in(&|log_snr| log_snr)),
            Self::Karras => {
                let root = uniform_in(&|log_snr| libm::exp(-log_snr / KARRAS_ROOT));
                schedule.with_log_snr(-KARRAS_ROOT * libm::log(root))
            }
        }
    }
}
