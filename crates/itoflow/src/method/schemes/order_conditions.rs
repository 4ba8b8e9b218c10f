//! Holds every method to its order conditions, by running it on Butcher series.

use super::{Method, dop853, tsit5};
use crate::Result;
use crate::method::arrays::{ArrayAlgebra, Arrays, Operand, step_once};
use crate::method::{Embedded, State, Trial};

const MOST_NODES: usize = 9;

/// A rooted tree. Every tree but the first is a smaller one with one more branch at its root.
struct Tree {
    nodes: usize,
    factorial: f64,
    graft: Option<Graft>,
}

struct Graft {
    trunk: usize,
    branch: usize,
}

/// An "array" is a series' coefficient for each tree.
struct Series(Vec<Tree>);

impl Series {
    /// Some trees come more than once, which does no harm.
    fn new() -> Self {
        let mut trees = vec![Tree { nodes: 1, factorial: 1.0, graft: None }];
        for nodes in 2..=MOST_NODES {
            let smaller = trees.len();
            for (trunk, branch) in (0..smaller).flat_map(|trunk| (0..smaller).map(move |branch| (trunk, branch))) {
                if trees[trunk].nodes + trees[branch].nodes == nodes {
                    let branches = trees[trunk].factorial / trees[trunk].nodes as f64 * trees[branch].factorial;
                    trees.push(Tree {
                        nodes,
                        factorial: branches * nodes as f64,
                        graft: Some(Graft { trunk, branch }),
                    });
                }
            }
        }
        Self(trees)
    }

    fn start(&self) -> Vec<f64> {
        vec![0.0; self.0.len()]
    }

    /// The highest order up to which a series is the exact solution's at a fraction of the step.
    fn order(&self, series: &[f64], fraction: f64) -> usize {
        let is_wrong = |(tree, found): &(&Tree, &f64)| {
            let exact = fraction.powi(tree.nodes as i32) / tree.factorial;
            (*found - exact).abs() > 1e-12
        };
        self.0.iter().zip(series).find(is_wrong).map_or(MOST_NODES, |(tree, _)| tree.nodes - 1)
    }
}

impl Arrays for Series {
    type Array = Vec<f64>;

    fn sum(&self, terms: &[(f64, Vec<f64>)]) -> Result<Vec<f64>> {
        Ok((0..self.0.len()).map(|tree| terms.iter().map(|(weight, series)| weight * series[tree]).sum()).collect())
    }

    fn binary(&self, op: itoflow_graph::Binary, a: &Operand<Vec<f64>>, b: &Operand<Vec<f64>>) -> Result<Vec<f64>> {
        let coefficient = |operand: &Operand<Vec<f64>>, tree: usize| match operand {
            Operand::Number(number) => *number,
            Operand::Array(series) => series[tree],
        };
        Ok((0..self.0.len()).map(|tree| op.apply(coefficient(a, tree), coefficient(b, tree))).collect())
    }

    fn drift(&self, t: &Operand<Vec<f64>>, x: &Vec<f64>) -> Result<Vec<f64>> {
        assert!(matches!(t, Operand::Number(t) if (t - x[0]).abs() < 1e-14), "a stage's time is its weights' sum");
        let mut slope: Vec<f64> = Vec::new();
        for tree in &self.0 {
            slope.push(tree.graft.as_ref().map_or(1.0, |graft| slope[graft.trunk] * x[graft.branch]));
        }
        Ok(slope)
    }
}

#[test]
fn each_method_satisfies_its_order_conditions() {
    let series = Series::new();
    for method in Method::ALL {
        let end = step_once(&series, method.scheme(), 0.0, 1.0, series.start()).unwrap();
        assert_eq!(series.order(&end, 1.0), method.order() as usize, "{method}");
    }
}

#[test]
fn each_estimate_and_interpolant_has_its_order() {
    let series = Series::new();
    for (pair, estimates, dense) in [(&tsit5::TSIT5, &[4][..], 4), (&dop853::DOP853, &[5, 3][..], 7)] {
        let algebra = ArrayAlgebra::new(&series);
        let time = |fraction| algebra.constant(fraction);
        let x = algebra.value(Operand::Array(series.start()));
        let attempt = pair.attempt(Trial {
            state: State::first(pair, time(0.0), x),
            slope: x.drift(time(0.0)),
            step: time(1.0),
            time: &time,
            interpolates: true,
        });
        let order = |value, fraction| series.order(&algebra.take_array(value).unwrap(), fraction);
        assert_eq!(attempt.errors.iter().map(|&error| order(error, 0.0)).collect::<Vec<_>>(), estimates);
        assert_eq!(order(pair.interpolate(&attempt.interpolant, time(0.3)), 0.3), dense);
    }
}
