//! Names the classic mistake that would give a pattern of failures.
//!
//! One mistake fails many checks, so each sign is read only if those that it rests on are sound: the noise's scale
//! after its shape, and Langevin's drift after the step that carries it.

use super::experiments::{
    BROWNIAN_MEAN, COARSE_STEP, COARSE_VARIANCE, FINE_STEP, FINE_VARIANCE, INDEPENDENCE, KURTOSIS, LANGEVIN_SIGMA,
    LANGEVIN_VARIANCE, ODE, OU_MEAN, OU_VARIANCE, SIGMA,
};
use super::{Check, Verdict};

pub(super) fn likely_bug(checks: &[Check]) -> Option<&'static str> {
    let failures = Failures(checks);
    failures.noise_shape().or_else(|| failures.noise_scale()).or_else(|| failures.drift())
}

struct Failures<'a>(&'a [Check]);

impl Failures<'_> {
    fn find(&self, name: &str) -> Option<&Check> {
        self.0.iter().find(|check| check.name == name && check.verdict == Verdict::Fail)
    }

    /// What a failed check measured, if that is a number.
    fn measured(&self, name: &str) -> Option<f64> {
        self.find(name).map(|check| check.measured).filter(|value| value.is_finite())
    }

    /// The same, over the right value.
    fn ratio(&self, name: &str) -> Option<f64> {
        self.find(name).map(|check| check.measured / check.theory)
    }

    fn is_off_by(&self, name: &str, factor: f64) -> bool {
        self.ratio(name).is_some_and(|ratio| (ratio / factor - 1.0).abs() < 0.08)
    }

    /// Whether Brownian variance is off by this function of the step, at both steps that were tried.
    fn variance_is_off_by(&self, factor: impl Fn(f64) -> f64) -> bool {
        self.is_off_by(COARSE_VARIANCE, factor(COARSE_STEP)) && self.is_off_by(FINE_VARIANCE, factor(FINE_STEP))
    }

    fn noise_shape(&self) -> Option<&'static str> {
        if self.ratio(COARSE_VARIANCE).is_some_and(|ratio| ratio < 1e-20) {
            return Some("no noise is added, or all paths share one draw");
        }
        if self.measured(INDEPENDENCE).is_some_and(|correlation| correlation > 0.9) {
            return Some("the noise is drawn once and reused; draw it afresh in every step");
        }
        let is_centred = self.measured(BROWNIAN_MEAN).is_none();
        match self.measured(KURTOSIS) {
            Some(..2.0) => Some("the noise is not normal; it looks uniform or two-valued"),
            // The product of two normals has a kurtosis of 9, and the mean and variance of one.
            Some(7.5..11.0) if is_centred && self.find(COARSE_VARIANCE).is_none() => {
                Some("the noise is multiplied by a second normal; one draw is enough")
            }
            Some(_) => Some("the noise is not normal; draw it from a standard normal"),
            None => None,
        }
    }

    fn noise_scale(&self) -> Option<&'static str> {
        if self.variance_is_off_by(|h| h) {
            Some("the noise is scaled by h in place of √h")
        } else if self.variance_is_off_by(|h| 1.0 / h) {
            Some("the noise lacks its factor √h")
        } else if self.variance_is_off_by(|_| 1.0 / SIGMA) {
            Some("σ is taken for the variance σ²; scale the noise by σ √h")
        } else if self.variance_is_off_by(|_| SIGMA * SIGMA) {
            Some("the noise is scaled by σ² in place of σ")
        } else if self.variance_is_off_by(|_| 1.0 / (SIGMA * SIGMA)) && self.find(ODE).is_some() {
            // Such noise is still there when σ is 0.
            Some("the noise lacks its factor σ")
        } else if self.find(ODE).is_some() || self.find(INDEPENDENCE).is_some() {
            None
        } else if self.measured(COARSE_VARIANCE).is_some() {
            Some("the noise has the wrong size; scale a standard normal by σ √h")
        } else if self.measured(BROWNIAN_MEAN).is_some() {
            Some("the noise's mean is not zero; draw it from a standard normal")
        } else {
            None
        }
    }

    fn drift(&self) -> Option<&'static str> {
        if self.is_off_by(ODE, 2f64.exp()) {
            Some("the drift has the wrong sign")
        } else if [ODE, COARSE_VARIANCE, OU_MEAN, OU_VARIANCE].iter().any(|name| self.find(name).is_some()) {
            None
        } else if self.is_off_by(LANGEVIN_VARIANCE, 0.5) {
            Some("the Langevin drift lacks its ½; it is ½σ² times the score")
        } else if self.is_off_by(LANGEVIN_VARIANCE, LANGEVIN_SIGMA) {
            Some("the Langevin drift has σ for σ²; it is ½σ² times the score")
        } else if self.ratio(LANGEVIN_VARIANCE).is_some_and(|ratio| ratio > 1e3) {
            Some("the Langevin drift has the wrong sign")
        } else {
            None
        }
    }
}
