//! Langevin dynamics, `dX = ½σ² score(X) dt + σ dW`, whose stationary law is the target.

mod mixing;

use std::sync::Arc;

use itoflow_graph::Equations;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2};

pub use self::mixing::{Mixing, ModeShare};
use crate::require;
use crate::{Builder, Density, Field, FieldResult, GlimpseRequest, Model, Real, Report, Result, Simulation};

/// The dynamics toward one density, ready to simulate.
///
/// ```
/// use itoflow::{Langevin, LogDensity};
///
/// let langevin = Langevin::new(LogDensity::parse("-0.5*((x - 2)/1.3)^2")?, 1.7)?;
/// let report = langevin.simulate::<f64>().to(20.0).steps(2000).run()?;
/// assert!((report.last("x")?.mean - 2.0).abs() < 0.06);
/// assert!(langevin.mixing(&report)?[0].mixed);
/// # Ok::<(), itoflow::Error>(())
/// ```
#[derive(Clone)]
pub struct Langevin {
    density: Arc<dyn Density>,
    sigma: f64,
    start_means: Array1<f64>,
    start_sds: Array1<f64>,
    model: Model,
    is_compiled: bool,
}

impl Langevin {
    /// Paths start from a normal law with a mixture's own means and variances, and otherwise from a standard one.
    pub fn new(density: impl Density + 'static, sigma: f64) -> Result<Self> {
        Self::starting_from(Arc::new(density), sigma, None, None)
    }

    /// The same with this mean or standard deviation in each coordinate. A density's own `start` statements come first.
    pub fn starting_from(density: Arc<dyn Density>, sigma: f64, mean: Option<f64>, sd: Option<f64>) -> Result<Self> {
        require!(sigma > 0.0 && sigma.is_finite(), "sigma is {sigma}", "give a positive noise strength");
        let each = |value: f64| Array1::from_elem(density.dimension(), value);
        let mixture = density.as_mixture();
        let start_means = match (mean, mixture) {
            (None, Some(mixture)) => mixture.mean(),
            _ => each(mean.unwrap_or(0.0)),
        };
        let start_sds = match (sd, mixture) {
            (None, Some(mixture)) => mixture.variances().sqrt(),
            _ => each(sd.unwrap_or(1.0)),
        };

        let m = Builder::new();
        let (states, score) = density.express(&m)?;
        // A field that cannot be compiled has no way to see a parameter change.
        let strength = if score.is_some() { m.define(&m.unused_name("sigma"), sigma) } else { m.constant(sigma) };
        for (k, &x) in states.iter().enumerate() {
            let drift = score.as_ref().map_or(m.constant(0.0), |score| 0.5 * strength * strength * score[k]);
            m.sde(x, drift * m.dt() + strength * m.brownian(&format!("dW{}", k + 1)));
            if !m.has_start(x) {
                m.start_normal(x, start_means[k], start_sds[k]);
            }
        }
        let equations: Equations = m.finish()?;
        Ok(Self { is_compiled: score.is_some(), model: equations.into(), density, sigma, start_means, start_sds })
    }

    /// The stationary law.
    pub fn density(&self) -> &Arc<dyn Density> {
        &self.density
    }

    /// The names, starts and parameters.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// A time that lets paths settle within the widest mode, or within one of variance 1 if that is not known.
    pub fn settling_time(&self) -> f64 {
        let components = self.density.as_mixture().into_iter().flat_map(|mixture| mixture.components());
        let widest = components.flat_map(|component| component.principal_variances()).copied().reduce(f64::max);
        let time = 20.0 * widest.unwrap_or(1.0) / (self.sigma * self.sigma);
        crate::readable(time, 2).parse().unwrap_or(time)
    }

    /// A run whose report [`Self::mixing`] can judge.
    pub fn simulate<T: Real>(&self) -> Simulation<'_, T> {
        let request = GlimpseRequest {
            paths: u64::MAX,
            times: 3,
            groups: usize::MAX,
            quantities: (0..self.density.dimension()).collect(),
        };
        let run = self.model.simulate_as().glimpse(mixing::GLIMPSE, request);
        if self.is_compiled { run } else { run.driven_by(self) }
    }

    /// One verdict for each group of a report from [`Self::simulate`].
    pub fn mixing(&self, report: &Report) -> Result<Vec<Mixing>> {
        mixing::of_each_group(report, self.density.as_mixture())
    }

    /// The exact mean and covariance after this long from the normal start, if the target is a mixture of one Gaussian.
    pub fn moments(&self, time: f64) -> Option<(Array1<f64>, Array2<f64>)> {
        let [target] = self.density.as_mixture()?.components() else { return None };
        let kept = target.variances.mapv(|variance| (-0.5 * self.sigma * self.sigma * time / variance).exp());
        let decay = target.with_eigenvalues(&kept);
        let gained = target.with_eigenvalues(&(&target.variances * &(1.0 - &kept * &kept)));
        let mean = &target.mean + &decay.dot(&(&self.start_means - &target.mean));
        let covariance = (&decay * &(&self.start_sds * &self.start_sds)).dot(&decay) + gained;
        Some((mean, covariance))
    }
}

impl<T: Real> Field<T> for Langevin {
    fn dimension(&self) -> usize {
        self.density.dimension()
    }

    fn noises(&self) -> usize {
        self.density.dimension()
    }

    fn has_additive_noise(&self) -> bool {
        true
    }

    fn drift(&self, _: f64, x: ArrayView2<T>, mut out: ArrayViewMut2<T>) -> FieldResult {
        let score = self.density.score(x.mapv(T::widen).view())?;
        out.zip_mut_with(&score, |out, score| *out = T::narrow(0.5 * self.sigma * self.sigma * score));
        Ok(())
    }

    fn diffusion(&self, _: f64, _: ArrayView2<T>, z: ArrayView2<T>, mut out: ArrayViewMut2<T>) -> FieldResult {
        out.scaled_add(T::narrow(self.sigma), &z);
        Ok(())
    }
}
