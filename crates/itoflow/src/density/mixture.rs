//! Gaussian mixtures: their constructors, moments and samples.

use std::f64::consts::TAU;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::{Density, Expressed, Gaussian, Posterior, Sampler, check_points, coordinate_names};
use crate::require;
use crate::{Builder, Result, Stream};

/// A weighted sum of Gaussians. Its density, score, samples and moments are all exact.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture {
    pub(super) weights: Vec<f64>,
    pub(super) components: Vec<Gaussian>,
}

impl Mixture {
    /// The names that [`Self::named`] knows.
    pub const NAMES: [&str; 3] = ["four-clusters", "five-modes", "scattered-five"];

    /// The weights are scaled to sum to 1.
    pub fn new(components: impl IntoIterator<Item = (f64, Gaussian)>) -> Result<Self> {
        let (weights, components): (Vec<f64>, Vec<Gaussian>) = components.into_iter().unzip();
        require!(!components.is_empty(), "the mixture has no components", "give at least one");
        let dimension = components[0].mean.len();
        for (number, (&weight, component)) in (1..).zip(weights.iter().zip(&components)) {
            let size = component.mean.len();
            require!(
                weight > 0.0 && weight.is_finite(),
                "component {number} has the weight {weight}",
                "give a positive weight, or remove the component"
            );
            require!(
                size == dimension,
                "component {number} has {size} coordinates and the first has {dimension}",
                "give all the same dimension"
            );
        }
        let total: f64 = weights.iter().sum();
        require!(total.is_finite(), "the weights are too large to add up", "give weights that sum to 1");
        Ok(Self { weights: weights.iter().map(|weight| weight / total).collect(), components })
    }

    /// Equal weights and round modes.
    pub fn equal(means: &[impl AsRef<[f64]>], sd: f64) -> Result<Self> {
        let components = means.iter().map(|mean| Ok((1.0, Gaussian::isotropic(mean.as_ref(), sd)?)));
        Self::new(components.collect::<Result<Vec<_>>>()?)
    }

    /// Equal modes, evenly spaced on a circle in the plane, with the first on the x axis.
    pub fn symmetric(modes: usize, radius: f64, sd: f64) -> Result<Self> {
        let angles = (0..modes).map(|k| TAU * k as f64 / modes as f64);
        Self::equal(&angles.map(|angle| [radius * libm::cos(angle), radius * libm::sin(angle)]).collect::<Vec<_>>(), sd)
    }

    /// Equal modes whose means are uniform on the cube from `-reach` to `reach`.
    pub fn random(modes: usize, dimension: usize, reach: f64, sd: f64, seed: u64) -> Result<Self> {
        let means =
            Stream::RANDOM_MIXTURE.uniforms(seed, 0..modes as u64, dimension)?.mapv(|u| reach * (2.0 * u - 1.0));
        Self::equal(&means.rows().into_iter().map(|row| row.to_vec()).collect::<Vec<_>>(), sd)
    }

    /// One of [`Self::NAMES`].
    pub fn named(name: &str) -> Option<Self> {
        let scattered = [[-7.436, -5.917], [-3.212, -7.096], [-0.426, -6.598], [4.078, 3.656], [1.416, 5.818]];
        match name {
            "four-clusters" => Self::equal(&[[2.0, 2.0], [2.0, -2.0], [-2.0, 2.0], [-2.0, -2.0]], 0.3).ok(),
            "five-modes" => Self::symmetric(5, 8.0, 1.0).ok(),
            "scattered-five" => Self::equal(&scattered, 0.75).ok(),
            _ => None,
        }
    }

    /// The law of `(X - shift) / scale`.
    pub fn standardised(&self, shift: &Array1<f64>, scale: &Array1<f64>) -> Result<Self> {
        let component = |(&weight, old): (&f64, &Gaussian)| {
            let mean = ((&old.mean - shift) / scale).to_vec();
            let new = match old.axes {
                None => Gaussian::diagonal(&mean, &(old.variances.sqrt() / scale).to_vec()),
                Some(_) => Gaussian::new(&mean, &(old.covariance() / scale / scale.view().insert_axis(Axis(1)))),
            };
            Ok((weight, new?))
        };
        Self::new(self.weights.iter().zip(&self.components).map(component).collect::<Result<Vec<_>>>()?)
    }

    /// They sum to 1.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// In the same order as [`Self::weights`].
    pub fn components(&self) -> &[Gaussian] {
        &self.components
    }

    /// The weighted sum of something about each component.
    fn average<D: ndarray::Dimension>(
        &self,
        of: impl Fn(&Gaussian) -> ndarray::Array<f64, D>,
    ) -> ndarray::Array<f64, D> {
        let mut terms = self.weights.iter().zip(&self.components).map(|(&weight, component)| of(component) * weight);
        let first = terms.next().unwrap_or_default();
        terms.fold(first, |sum, term| sum + term)
    }

    /// Of the whole mixture.
    pub fn mean(&self) -> Array1<f64> {
        self.average(|component| component.mean.clone())
    }

    /// The variance of each coordinate.
    pub fn variances(&self) -> Array1<f64> {
        let mean = self.mean();
        self.average(|component| component.coordinate_variances() + (&component.mean - &mean).mapv(|gap| gap * gap))
    }

    /// Of the whole mixture: that within the components and that between their means.
    pub fn covariance(&self) -> Array2<f64> {
        let mean = self.mean();
        self.average(|component| {
            let gap = (&component.mean - &mean).insert_axis(Axis(1));
            component.covariance() + gap.dot(&gap.t())
        })
    }
}

impl From<Gaussian> for Mixture {
    fn from(gaussian: Gaussian) -> Self {
        Self { weights: vec![1.0], components: vec![gaussian] }
    }
}

impl Density for Mixture {
    fn dimension(&self) -> usize {
        self.components[0].mean.len()
    }

    fn log_density(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        check_points(x, self.dimension())?;
        self.log_densities(x)
    }

    fn score(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.expect(x, &Posterior::score(|value| value))
    }

    fn express<'a>(&self, model: &'a Builder) -> Result<Expressed<'a>> {
        let x: Vec<_> = self.names().iter().map(|name| model.state(name)).collect();
        let score = self.expect_symbolically(&x, &Posterior::score(|value| model.constant(value)));
        Ok((x, score))
    }

    fn as_mixture(&self) -> Option<&Mixture> {
        Some(self)
    }
}

impl Sampler for Mixture {
    fn names(&self) -> Vec<String> {
        coordinate_names(self.dimension())
    }

    fn sample(&self, seed: u64, draws: Range<u64>) -> Result<Array2<f64>> {
        let mut points = Stream::SAMPLE_NORMALS.normals(seed, draws.clone(), self.dimension())?;
        let choices = Stream::SAMPLE_UNIFORMS.uniforms(seed, draws, 1)?;
        let mut ends = self.weights.clone();
        for k in 1..ends.len() {
            ends[k] += ends[k - 1];
        }
        for (mut point, &choice) in points.rows_mut().into_iter().zip(&choices) {
            let component = &self.components[ends.partition_point(|&end| end < choice).min(ends.len() - 1)];
            point.zip_mut_with(&component.variances, |z, variance| *z *= variance.sqrt());
            if let Some(axes) = &component.axes {
                let rotated = axes.dot(&point);
                point.assign(&rotated);
            }
            point += &component.mean;
        }
        Ok(points)
    }
}
