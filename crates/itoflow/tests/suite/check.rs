//! The self-check passes what is right, and fails and names each planted bug.

use itoflow::check::{Checks, Drift, OwnSolver, Verdict};
use itoflow::{FieldResult, Stream};

/// Euler–Maruyama with one flaw. A bug is named by words that its diagnosis must contain.
struct Planted {
    bug: &'static str,
    seed: u64,
    draws: u32,
}

impl Planted {
    fn normals(&mut self, count: usize) -> Vec<f64> {
        if self.bug != "drawn once" {
            self.draws += 1;
        }
        let values = Stream(256 + self.draws).normals(self.seed, 0..count.div_ceil(4) as u64, 4).unwrap();
        values.into_raw_vec_and_offset().0
    }
}

impl OwnSolver for Planted {
    fn restart(&mut self, seed: u64) -> FieldResult {
        self.seed = if self.bug == "unseeded" { seed + self.seed + 1 } else { seed };
        self.draws = 0;
        Ok(())
    }

    fn step(&mut self, drift: &Drift, sigma: f64, t: f64, h: f64, x: &mut Vec<f64>) -> FieldResult {
        let slopes = drift.at(t, x);
        let mut noise = self.normals(x.len());
        if self.bug == "second normal" {
            for (z, other) in noise.iter_mut().zip(self.normals(x.len())) {
                *z *= other;
            }
        }
        let scale = match self.bug {
            "h in place of √h" => sigma * h,
            "σ is taken for the variance" => (sigma * h).sqrt(),
            _ => sigma * h.sqrt(),
        };
        let sign = if self.bug == "wrong sign" { -1.0 } else { 1.0 };
        for (path, x) in x.iter_mut().enumerate() {
            *x += sign * slopes[path] * h + scale * noise[path];
        }
        Ok(())
    }

    fn langevin_drift(&mut self, score: f64, sigma: f64) -> FieldResult<Option<f64>> {
        Ok(match self.bug {
            "no sampler" => None,
            "σ for σ²" => Some(0.5 * sigma * score),
            "lacks its ½" => Some(sigma * sigma * score),
            _ => Some(0.5 * sigma * sigma * score),
        })
    }
}

fn check(bug: &'static str) -> Checks {
    Checks::of_solver(&mut Planted { bug, seed: 0, draws: 0 }, 1).unwrap()
}

#[test]
fn the_engine_and_a_right_solver_pass() {
    for checks in (0..5).map(|seed| Checks::of_engine(seed).unwrap()).chain([check("")]) {
        assert_eq!(checks.count(Verdict::Pass), checks.checks.len(), "{checks:#?}");
        assert_eq!(checks.likely_bug, None, "{checks:#?}");
    }
}

#[test]
fn what_cannot_be_checked_is_skipped() {
    for (lack, skipped) in [("no sampler", 3), ("unseeded", 1)] {
        let checks = check(lack);
        assert_eq!(checks.count(Verdict::Skip), skipped, "{checks:#?}");
        assert!(checks.passed(), "{checks:#?}");
    }
}

#[test]
fn each_planted_bug_fails_and_is_named() {
    let noise = ["h in place of √h", "drawn once", "second normal", "σ is taken for the variance"];
    for bug in noise.into_iter().chain(["wrong sign", "σ for σ²", "lacks its ½"]) {
        let checks = check(bug);
        assert!(!checks.passed(), "{bug}: {checks:#?}");
        assert!(checks.likely_bug.is_some_and(|named| named.contains(bug)), "{bug}: {checks:#?}");
    }
}
