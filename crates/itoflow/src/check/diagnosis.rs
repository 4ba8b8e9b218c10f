//! Names the classic mistake that would give a pattern of failures.

use super::experiments::{
    COARSE_STEP, COARSE_VARIANCE, INDEPENDENCE, KURTOSIS, LANGEVIN_SIGMA, LANGEVIN_VARIANCE, ODE, SIGMA,
};
use super::{Check, Verdict};

pub(super) fn likely_bug(checks: &[Check]) -> Option<&'static str> {
    let failed = |name: &str| checks.iter().find(|check| check.name == name && check.verdict == Verdict::Fail);
    let measured = |name| failed(name).map_or(f64::NAN, |check| check.measured);
    let ratio = |name| failed(name).map_or(f64::NAN, |check| check.measured / check.theory);
    let is_off_by = |name, factor: f64| (ratio(name) / factor - 1.0).abs() < 0.08;
    let signs = [
        (is_off_by(ODE, 2f64.exp()), "the drift has the wrong sign"),
        (ratio(COARSE_VARIANCE) < 1e-20, "no noise is added, or all paths share one draw"),
        (measured(INDEPENDENCE) > 0.9, "the noise is drawn once and reused; draw it afresh in every step"),
        (measured(KURTOSIS) > 6.0, "the noise is multiplied by a second normal; one draw is enough"),
        (measured(KURTOSIS) < 2.0, "the noise is not normal; it looks uniform or two-valued"),
        (is_off_by(COARSE_VARIANCE, COARSE_STEP), "the noise is scaled by h in place of √h"),
        (is_off_by(COARSE_VARIANCE, 1.0 / COARSE_STEP), "the noise lacks its factor √h"),
        (is_off_by(COARSE_VARIANCE, 1.0 / SIGMA), "σ is taken for the variance σ²; scale the noise by σ √h"),
        (is_off_by(COARSE_VARIANCE, SIGMA * SIGMA), "the noise is scaled by σ² in place of σ"),
        (is_off_by(COARSE_VARIANCE, 1.0 / (SIGMA * SIGMA)), "the noise lacks its factor σ"),
        (is_off_by(LANGEVIN_VARIANCE, 0.5), "the Langevin drift lacks its ½; it is ½σ² times the score"),
        (is_off_by(LANGEVIN_VARIANCE, LANGEVIN_SIGMA), "the Langevin drift has σ for σ²; it is ½σ² times the score"),
        (ratio(LANGEVIN_VARIANCE) > 1e3, "the Langevin drift has the wrong sign"),
    ];
    signs.into_iter().find(|sign| sign.0).map(|sign| sign.1)
}
