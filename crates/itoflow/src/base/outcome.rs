//! How a path ends.

/// How a path ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Outcome {
    /// It reached the end of the run.
    Finished,
    /// It met a `stop`.
    Stopped,
    /// A state or an observable was infinite or not a number.
    NotFinite,
    /// Its adaptive steps shrank to nothing.
    BlewUp,
    /// Its adaptive steps would have been too many.
    Stiff,
}

impl Outcome {
    /// In the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Finished, Self::Stopped, Self::NotFinite, Self::BlewUp, Self::Stiff];

    /// Whether the path is left out of the statistics.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Finished | Self::Stopped)
    }

    /// As a kernel holds it.
    pub(crate) fn number(self) -> f64 {
        f64::from(self as u8)
    }

    pub(crate) fn from_number(number: f64) -> Self {
        Self::ALL[number as usize]
    }
}

/// How many of some paths did not reach the end.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Endings {
    pub failed: u64,
    pub stopped: u64,
}

impl Endings {
    pub fn of(outcomes: &[Outcome]) -> Self {
        Self {
            failed: outcomes.iter().filter(|outcome| outcome.is_failure()).count() as u64,
            stopped: outcomes.iter().filter(|&&outcome| outcome == Outcome::Stopped).count() as u64,
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self { failed: self.failed + other.failed, stopped: self.stopped + other.stopped }
    }
}
