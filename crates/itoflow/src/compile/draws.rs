//! Which random numbers a program takes, and where in its stream each lies.
//!
//! Each kind comes from a stream of its own, so all methods follow the same Brownian path, with or without barriers.

use std::ops::Range;

use itoflow_kernel::Distribution;

use crate::Stream;

/// What some random numbers are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Draw {
    /// One for each Brownian motion.
    Increments,
    /// Likewise, if the scheme wants them.
    Areas,
    /// [`Draw::PER_BARRIER`] for each barrier.
    Barriers,
    StartNormals,
    StartUniforms,
}

impl Draw {
    /// Two squared normals add up to an exponential variate.
    pub const PER_BARRIER: usize = 2;

    pub fn stream(self) -> Stream {
        match self {
            Self::Increments => Stream::BROWNIAN,
            Self::Areas => Stream::AREAS,
            Self::Barriers => Stream::BARRIERS,
            Self::StartNormals => Stream::START_NORMALS,
            Self::StartUniforms => Stream::START_UNIFORMS,
        }
    }

    pub fn distribution(self) -> Distribution {
        if self == Self::StartUniforms { Distribution::Uniform } else { Distribution::Normal }
    }

    /// Whether they describe the Brownian path, so that a long step's follow from those of its parts.
    pub fn is_brownian(self) -> bool {
        matches!(self, Self::Increments | Self::Areas)
    }
}

/// The draws of one kind. With `m` of them, iteration `k` takes numbers `k m` to `k m + m - 1` of their stream.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DrawSet {
    pub draw: Draw,
    pub rows: Range<usize>,
}

/// The draws of one iteration.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Draws(Vec<DrawSet>);

impl Draws {
    /// With so many more, which may be none.
    pub fn and(mut self, draw: Draw, count: usize) -> Self {
        let first = self.total();
        if count > 0 {
            self.0.push(DrawSet { draw, rows: first..first + count });
        }
        self
    }

    pub fn sets(&self) -> &[DrawSet] {
        &self.0
    }

    /// Empty if there are none of this kind.
    pub fn rows(&self, draw: Draw) -> Range<usize> {
        self.0.iter().find(|set| set.draw == draw).map_or(0..0, |set| set.rows.clone())
    }

    pub fn total(&self) -> usize {
        self.0.last().map_or(0, |set| set.rows.end)
    }
}
