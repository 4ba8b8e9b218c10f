//! The reported errors cover the exact means. `bench/coverage.rs` runs the same models on many more seeds.

use crate::known::{Kind, Known, models};

const SEEDS: u64 = 12;
/// A true 95% interval misses more often than this on one model in 450.
const MOST_MISSES: u64 = 3;

fn check(is_wanted: impl Fn(&Known) -> bool) {
    let mut runs = 0;
    let mut misses = 0;
    for model in models().into_iter().filter(is_wanted) {
        let found = model.coverage(SEEDS).unwrap();
        let context = format!("{} ({}): {found:?}", model.name, model.settings());
        assert!(found.missed <= MOST_MISSES, "{context}");
        assert!(model.kind == Kind::Nasty || found.withheld == 0, "{context}");
        assert!(model.kind == Kind::Nasty || found.median_error().is_some_and(f64::is_finite), "{context}");
        assert!(model.kind != Kind::Easy || found.median_width().is_some_and(|width| width < 2.0), "{context}");
        runs += found.covered + found.withheld + found.missed;
        misses += found.missed;
    }
    assert!(runs > 0 && 20 * misses <= runs, "{misses} of {runs}");
}

#[test]
fn easy_models_get_tight_errors_that_hold() {
    check(|model| model.kind == Kind::Easy);
}

#[test]
fn rough_models_get_errors_that_hold() {
    check(|model| model.kind == Kind::Rough);
}

#[test]
fn nasty_models_get_errors_that_hold_or_none() {
    check(|model| model.kind == Kind::Nasty);
}
