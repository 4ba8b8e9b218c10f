//! A calibrated test of whether samples come from the target, in time linear in their number.
//!
//! Each statistic is a distance between the samples' mean of some features and the target's. So it shrinks as 1/√n
//! for exact samples, and a few hundred modest exact sets tell its law at any size.

use itoflow::{Mixture, Progress, Result, Sampler, Target, require};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use serde::Serialize;

use crate::frame::Frame;
use crate::streams;

/// The chance that exact samples are rejected.
pub const LEVEL: f64 = 0.01;
const EXACT_SETS: u64 = 399;
const EXACT_SET_SIZE: f64 = 4000.0;
/// Beyond so many coordinates, moments are taken of as many random projections.
const MAX_COORDINATES: usize = 64;
const DIRECTIONS: usize = 16;
const BINS: usize = 64;
/// The bins reach so many standard deviations each way.
const REACH: f64 = 3.5;
const CHUNK: usize = 2048;

/// Distances from the target, in its standard deviations. The last two need a mixture.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gaps {
    /// The root mean square of the coordinates' differences in mean.
    pub mean: f64,
    /// The Frobenius distance between second moments, over the root of the dimension.
    pub covariance: f64,
    /// The sliced Wasserstein-1 distance.
    pub wasserstein: f64,
    /// The Euclidean distance between histograms along the same slices, which sees finer detail.
    pub histogram: f64,
    /// The Euclidean distance between the modes' shares and their weights.
    pub shares: f64,
    /// Of the mean squared distance from a mode's centre, relative to the right one.
    pub spread: f64,
}

impl Gaps {
    /// Headings for [`Self::values`].
    pub const NAMES: [&str; 6] = ["mean", "covariance", "Wasserstein", "histogram", "shares", "spread"];

    /// In the order of the fields.
    pub fn values(&self) -> [f64; 6] {
        [self.mean, self.covariance, self.wasserstein, self.histogram, self.shares, self.spread]
    }

    fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        let [mean, covariance, wasserstein, histogram, shares, spread] = std::array::from_fn(value);
        Self { mean, covariance, wasserstein, histogram, shares, spread }
    }

    pub(super) fn average(all: &[Self]) -> Self {
        Self::from_fn(|k| all.iter().map(|gaps| gaps.values()[k]).sum::<f64>() / all.len() as f64)
    }
}

/// The means of all features over some samples.
#[derive(Clone, Debug, Default)]
pub struct Features {
    count: f64,
    first: Array1<f64>,
    second: Array2<f64>,
    /// One row for each direction.
    bins: Array2<f64>,
    /// Of each mode. Empty unless the target is a mixture.
    pub shares: Array1<f64>,
    /// 1 for exact samples.
    pub spread: f64,
}

impl Features {
    /// The features of both sets of samples together.
    pub fn merge(self, other: &Self) -> Self {
        let count = self.count + other.count;
        let p = self.count / count;
        let q = other.count / count;
        Self {
            count,
            first: self.first * p + &other.first * q,
            second: self.second * p + &other.second * q,
            bins: self.bins * p + &other.bins * q,
            shares: self.shares * p + &other.shares * q,
            spread: self.spread * p + other.spread * q,
        }
    }
}

/// Tells samples of a target from others.
pub struct DistributionTest {
    mixture: Option<Mixture>,
    frame: Frame,
    /// From standard coordinates to those whose moments are taken, if they differ.
    basis: Option<Array2<f64>>,
    /// From standard coordinates to slices of variance 1.
    directions: Array2<f64>,
    /// Its count is infinite if it is exact.
    target: Features,
    /// The gaps of exact sets, times the root of their size.
    exact: Vec<Gaps>,
}

impl DistributionTest {
    /// For sets of about so many samples.
    pub fn new(target: &Target, samples: u64, progress: &Progress) -> Result<Self> {
        let sampler = target.sampler()?;
        let mixture = target.mixture();
        let first = streams::REFERENCE_DRAWS;
        let reference = match target {
            Target::Data(data) => data.rows().to_owned(),
            Target::Mixture(_) => sampler.sample(0, first..first + 2000)?,
            _ => sampler.sample(0, first..first + 10 * samples)?,
        };
        let (rows, dimension) = reference.dim();
        require!(
            rows >= 10,
            "there are {rows} samples of the target to compare with",
            "give more data, or hold more out"
        );
        let frame = mixture
            .map_or_else(|| Frame::of_samples(reference.view()), |m| Frame::of_moments(m.mean(), &m.variances()));
        let random = |columns: usize| -> Result<Array2<f64>> {
            let directions = streams::DIRECTIONS.normals(columns as u64, 0..dimension as u64, columns)?;
            let spreads = frame.to_standard(reference.view()).dot(&directions).std_axis(Axis(0), 0.0);
            Ok(directions / spreads.mapv(|spread| spread.max(1e-6)))
        };
        let mut test = Self {
            mixture: mixture.cloned(),
            basis: (dimension > MAX_COORDINATES).then(|| random(MAX_COORDINATES)).transpose()?,
            directions: random(DIRECTIONS)?,
            frame,
            target: Features::default(),
            exact: Vec::new(),
        };
        test.target =
            mixture.map_or_else(|| test.features(reference.view()), |mixture| test.exact_features(mixture))?;
        test.calibrate(sampler, samples as f64, progress)?;
        Ok(test)
    }

    fn calibrate(&mut self, sampler: &dyn Sampler, samples: f64, progress: &Progress) -> Result<()> {
        let work = self.frame.shift.len() * self.target.shares.len().max(1);
        let size = self.effective(samples).min((2e5 / work as f64).clamp(500.0, EXACT_SET_SIZE)).ceil() as u64;
        let set = |set: u64| {
            progress.check()?;
            let first = streams::CALIBRATION_DRAWS + set * size;
            let gaps = self.gaps(&self.features(sampler.sample(0, first..first + size)?.view())?).values();
            Ok(Gaps::from_fn(|k| gaps[k] * (size as f64).sqrt()))
        };
        self.exact = (0..EXACT_SETS).into_par_iter().map(set).collect::<Result<_>>()?;
        Ok(())
    }

    /// A finite reference has noise of its own.
    fn effective(&self, samples: f64) -> f64 {
        (samples.recip() + self.target.count.recip()).recip()
    }

    fn exact_features(&self, mixture: &Mixture) -> Result<Features> {
        let standard = mixture.standardised(&self.frame.shift, &self.frame.scale)?;
        let mut bins = Array2::zeros((DIRECTIONS, BINS));
        for (weight, component) in standard.weights().iter().zip(standard.components()) {
            let variances = (component.covariance().dot(&self.directions) * &self.directions).sum_axis(Axis(0));
            let means = component.mean().dot(&self.directions);
            for ((direction, bin), mass) in bins.indexed_iter_mut() {
                let below = |edge| mass_below(edge, means[direction], variances[direction]);
                *mass += weight * (below(bin + 1) - below(bin));
            }
        }
        let covariance = standard.covariance();
        let second = self.basis.as_ref().map(|basis| basis.t().dot(&covariance).dot(basis)).unwrap_or(covariance);
        Ok(Features {
            count: f64::INFINITY,
            first: Array1::zeros(second.nrows()),
            second,
            bins,
            shares: mixture.weights().to_vec().into(),
            spread: 1.0,
        })
    }

    /// Of samples in rows.
    pub fn features(&self, samples: ArrayView2<f64>) -> Result<Features> {
        if samples.nrows() > CHUNK {
            let half = samples.nrows() / 2;
            let (left, right) = rayon::join(
                || self.features(samples.slice(s![..half, ..])),
                || self.features(samples.slice(s![half.., ..])),
            );
            return Ok(left?.merge(&right?));
        }
        let standard = self.frame.to_standard(samples);
        let count = samples.nrows() as f64;
        let mut bins = Array2::zeros((DIRECTIONS, BINS));
        for slices in standard.dot(&self.directions).rows() {
            for (direction, &value) in slices.iter().enumerate() {
                bins[[direction, bin_of(value)]] += 1.0;
            }
        }
        let mut shares = Array1::zeros(0);
        let mut spread = 0.0;
        if let Some(mixture) = &self.mixture {
            let membership = mixture.membership(samples)?;
            shares = membership.counts / count;
            spread = membership.squares / samples.len() as f64;
        }
        let z = self.basis.as_ref().map(|basis| standard.dot(basis)).unwrap_or(standard);
        Ok(Features {
            count,
            first: z.sum_axis(Axis(0)) / count,
            second: z.t().dot(&z) / count,
            bins: bins / count,
            shares,
            spread,
        })
    }

    /// The distances of some samples from the target.
    pub fn gaps(&self, features: &Features) -> Gaps {
        self.between(features, &self.target)
    }

    pub(super) fn between(&self, a: &Features, b: &Features) -> Gaps {
        let norm = |squares: f64, parts: usize| (squares / parts as f64).sqrt();
        let bins = &a.bins - &b.bins;
        let coordinates = a.first.len();
        let mut running = bins.clone();
        running.accumulate_axis_inplace(Axis(1), |&before, here| *here += before);
        let for_mixture = |value: f64| if self.mixture.is_some() { value } else { f64::NAN };
        Gaps {
            mean: norm((&a.first - &b.first).pow2().sum(), coordinates),
            covariance: norm((&a.second - &b.second).pow2().sum(), coordinates),
            wasserstein: running.abs().sum() * 2.0 * REACH / (BINS * DIRECTIONS) as f64,
            histogram: norm(bins.pow2().sum(), DIRECTIONS),
            shares: for_mixture(norm((&a.shares - &b.shares).pow2().sum(), 1)),
            spread: for_mixture((a.spread - b.spread).abs()),
        }
    }

    /// The mean gaps of exact sets of this size.
    pub fn exact_gaps(&self, samples: u64) -> Gaps {
        let typical = Gaps::average(&self.exact).values();
        Gaps::from_fn(|k| typical[k] / self.effective(samples as f64).sqrt())
    }

    /// The largest of some gaps, each as a multiple of what exact sets of this size give.
    pub(super) fn in_noise_units(&self, gaps: &Gaps, samples: u64) -> f64 {
        largest_score(gaps.values(), [0.0; 6], self.exact_gaps(samples).values())
    }

    /// The share of exact sets whose worst statistic is at least as far out as these samples' worst.
    pub fn p_value(&self, features: &Features) -> f64 {
        let means = Gaps::average(&self.exact).values();
        let squares = |k: usize| self.exact.iter().map(|gaps| (gaps.values()[k] - means[k]).powi(2)).sum::<f64>();
        let sds = Gaps::from_fn(|k| (squares(k) / EXACT_SETS as f64).sqrt()).values();
        let factor = self.effective(features.count).sqrt();
        let own = largest_score(self.gaps(features).values().map(|gap| gap * factor), means, sds);
        let as_far = self.exact.iter().filter(|gaps| largest_score(gaps.values(), means, sds) >= own).count();
        (1 + as_far) as f64 / (1 + EXACT_SETS) as f64
    }
}

/// The outermost bins hold the tails.
fn bin_of(value: f64) -> usize {
    let position = (value / REACH + 1.0) * (BINS / 2) as f64;
    (position as usize).min(BINS - 1)
}

/// The share of a normal law that falls in the bins before an edge.
fn mass_below(edge: usize, mean: f64, variance: f64) -> f64 {
    match edge {
        0 => 0.0,
        BINS => 1.0,
        _ => {
            let value = REACH * (2.0 * edge as f64 / BINS as f64 - 1.0);
            0.5 * libm::erfc((mean - value) / (2.0 * variance).sqrt())
        }
    }
}

/// Of `(value - centre) / unit`. A statistic with no unit does not apply, and a value that is NaN is infinitely far.
fn largest_score(values: [f64; 6], centres: [f64; 6], units: [f64; 6]) -> f64 {
    let mut largest = f64::MIN;
    for k in (0..values.len()).filter(|&k| units[k] > 1e-12) {
        let score = (values[k] - centres[k]) / units[k];
        largest = if score.is_nan() { f64::INFINITY } else { largest.max(score) };
    }
    largest
}
