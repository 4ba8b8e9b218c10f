//! What stands behind the error of a mean, or why it has none.

/// How [`Summary::error`](super::Summary::error) came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No error was asked for, or there is no mean to have one.
    NotEstimated,
    /// There is an error, and this is its largest part.
    Mostly(ErrorSource),
    /// No error could be vouched for.
    Withheld(Doubt),
}

/// One of the things that part a reported mean from the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorSource {
    /// There are only so many paths.
    Sampling,
    /// The steps have a size. In f32 this takes in what rounding was measured to add.
    Steps,
    /// The steps' bias was too noisy to measure, on the few paths that could be spared for it.
    UnresolvedSteps,
    /// The arithmetic has only so many digits.
    Rounding,
    /// Some paths were left out.
    FailedPaths,
}

/// Why an error was withheld.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// The quantity is random, and too few paths have a value to show its spread.
    TooFewPaths,
    /// A few paths carry the mean, so rarer ones may carry more.
    HeavyTail,
    /// All paths agree, but an event that none met could change the mean by any amount.
    UnseenEvent,
    /// Too many paths were left out.
    FailedPaths,
    /// The steps are past the method's stability limit.
    Unstable,
    /// Solutions of different accuracy have nothing in common, as in chaos or near a pole.
    Parted,
    /// The run could not be repeated with other steps.
    Unchecked,
}

/// A mean's error together with its verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Margin {
    NotEstimated,
    Within { error: f64, source: ErrorSource },
    Withheld(Doubt),
}
