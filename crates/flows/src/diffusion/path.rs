//! What a network predicts on its schedule, and how its samplers start and end.

use std::str::FromStr;

use itoflow::{Error, Result};
use serde::{Deserialize, Serialize};

use super::names::choose;
use super::schedule::{Level, Schedule, Span};

/// The meaning of a network's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prediction {
    /// `dx/dt`, in the schedule's own time.
    #[default]
    Velocity,
    /// `Z`.
    Noise,
    /// `X`.
    Data,
    /// `α Z − σ X`. On a preconditioned schedule it is `α d Z − σ X / d`, where `d` is `sigma_data`.
    V,
    /// The gradient of the noisy points' log density, which is `−Z / σ`.
    Score,
    /// `Z − X`, or `X − Z` if time rises from noise to data.
    Flow,
    /// The inner network of Karras and others (2022), which is minus [`Self::V`].
    Edm,
}

impl FromStr for Prediction {
    type Err = Error;

    /// diffusers' names are understood too.
    fn from_str(name: &str) -> Result<Self> {
        use Prediction::{Data, Edm, Flow, Noise, Score, V, Velocity};
        let theirs = [("epsilon", Noise), ("sample", Data), ("v_prediction", V), ("flow_prediction", Flow)];
        let own = [
            ("velocity", Velocity),
            ("noise", Noise),
            ("data", Data),
            ("v", V),
            ("score", Score),
            ("flow", Flow),
            ("edm", Edm),
        ];
        choose(name, "prediction", &theirs).or_else(|_| choose(name, "prediction", &own))
    }
}

/// A prediction as `data X + noise Z`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mix {
    /// The weight of `X`.
    pub data: f64,
    /// The weight of `Z`.
    pub noise: f64,
}

/// Another prediction as `on_x x + on_output output`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    /// The weight of the network's input.
    pub on_x: f64,
    /// The weight of the network's output.
    pub on_output: f64,
}

/// What standard normal noise is multiplied by to give the network's first input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// 1.
    Unit,
    /// `σ`, as if the data were zero.
    Sigma,
    /// `α` times this, which is the spread in the data's units.
    Spread(f64),
}

/// How samplers start and end, where another library's conventions differ from the schedule's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ends {
    /// By default 1 on a variance-preserving schedule, and otherwise `σ`.
    pub start: Option<Start>,
    /// Where the last step goes, if not to pure data.
    pub end: Option<Level>,
}

/// A schedule, and what a network predicts on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Path {
    schedule: Schedule,
    predicts: Prediction,
    #[serde(skip)]
    ends: Ends,
}

impl Path {
    /// Refuses a schedule whose noise does not grow steadily.
    pub fn new(schedule: Schedule, predicts: Prediction) -> Result<Self> {
        schedule.check()?;
        Ok(Self { schedule, predicts, ends: Ends::default() })
    }

    /// The same path, with samplers that start or end otherwise.
    pub fn with_ends(self, ends: Ends) -> Self {
        Self { ends, ..self }
    }

    /// `α` and `σ` in the network's time.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// Whether the network is the velocity of the straight bridge, and so an ordinary ODE from 0 to 1.
    pub fn is_flow(&self) -> bool {
        *self == Self::default()
    }

    /// The schedule's span. At pure noise, a predicted noise says nothing of the data, so that end is left out.
    pub fn span(&self) -> Span {
        let span = self.schedule.span();
        let predicts_noise = matches!(self.predicts, Prediction::Noise | Prediction::Score);
        if !predicts_noise || self.schedule.at(span.noisy).alpha > 0.0 {
            return span;
        }
        let noisy = match self.schedule.line() {
            Some(line) => line.part_way(1.0, 1000.0),
            // The only other schedule that reaches pure noise is a table.
            None => span.noisy - 1.0,
        };
        Span { noisy, ..span }
    }

    /// What standard normal noise is multiplied by to start at this level.
    pub fn start_scale(&self, level: Level) -> f64 {
        let own = match self.schedule {
            Schedule::Linear { .. } | Schedule::Cosine | Schedule::Table { .. } => Start::Unit,
            _ => Start::Sigma,
        };
        match self.ends.start.unwrap_or(own) {
            Start::Unit => 1.0,
            Start::Sigma => level.sigma,
            Start::Spread(spread) => spread * level.alpha,
        }
    }

    /// Where every sampler's last step goes.
    pub fn end(&self) -> Level {
        self.ends.end.unwrap_or(Level::CLEAN)
    }

    /// What the network predicts at this level.
    pub fn mix(&self, level: Level) -> Mix {
        self.mix_of(self.predicts, level)
    }

    fn mix_of(&self, prediction: Prediction, level: Level) -> Mix {
        let spread = if let Schedule::Preconditioned { sigma_data, .. } = self.schedule { sigma_data } else { 1.0 };
        let time_rises = self.schedule.line().is_some_and(|line| line.noisy < line.clean);
        match prediction {
            Prediction::Noise => Mix { data: 0.0, noise: 1.0 },
            Prediction::Data => Mix { data: 1.0, noise: 0.0 },
            Prediction::V => Mix { data: -level.sigma / spread, noise: level.alpha * spread },
            Prediction::Edm => Mix { data: level.sigma / spread, noise: -level.alpha * spread },
            Prediction::Score => Mix { data: 0.0, noise: -level.sigma.recip() },
            Prediction::Flow if time_rises => Mix { data: 1.0, noise: -1.0 },
            Prediction::Flow => Mix { data: -1.0, noise: 1.0 },
            Prediction::Velocity => self.rates(level.time),
        }
    }

    /// `dα/dt` and `dσ/dt`.
    fn rates(&self, time: f64) -> Mix {
        if let Some(line) = self.schedule.line() {
            let rate = (line.clean - line.noisy).recip();
            return Mix { data: rate, noise: -rate };
        }
        let nudge = 1e-6 * time.abs().max(1e-2);
        let before = self.schedule.at(time - nudge);
        let after = self.schedule.at(time + nudge);
        let gap = after.time - before.time;
        Mix { data: (after.alpha - before.alpha) / gap, noise: (after.sigma - before.sigma) / gap }
    }

    /// How to get another prediction from the network's.
    pub fn conversion(&self, wanted: Prediction, level: Level) -> Conversion {
        if wanted == self.predicts {
            return Conversion { on_x: 0.0, on_output: 1.0 };
        }
        let own = self.mix(level);
        let other = self.mix_of(wanted, level);
        let determinant = level.alpha * own.noise - level.sigma * own.data;
        Conversion {
            on_x: (other.data * own.noise - other.noise * own.data) / determinant,
            on_output: (other.noise * level.alpha - other.data * level.sigma) / determinant,
        }
    }
}
