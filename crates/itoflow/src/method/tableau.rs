//! Explicit Runge–Kutta methods, as data.

use nalgebra::Complex;

use super::algebra::Value;

/// Each stage's time as a fraction of the step, and its weights on the earlier slopes.
pub(super) type Stages = &'static [(f64, &'static [f64])];

pub(super) struct Tableau {
    pub stages: Stages,
    pub weights: &'static [f64],
}

/// A tableau with an error estimate. After its own slopes come the one at the step's end and then the extra stages'.
pub(super) struct Pair {
    pub tableau: Tableau,
    pub error: &'static [f64],
    /// A second estimate of lower order, which sharpens the first.
    pub rough_error: &'static [f64],
    /// Taken only for dense output.
    pub extra_stages: Stages,
    /// The terms of the dense output beyond the cubic through the ends and their slopes.
    pub dense: &'static [&'static [f64]],
}

pub(super) const EULER: Tableau = Tableau { stages: &[(0.0, &[])], weights: &[1.0] };
pub(super) const HEUN: Tableau = Tableau { stages: &[(0.0, &[]), (1.0, &[1.0])], weights: &[0.5, 0.5] };
pub(super) const MIDPOINT: Tableau = Tableau { stages: &[(0.0, &[]), (0.5, &[0.5])], weights: &[0.0, 1.0] };
/// What SRA1 does to the drift.
pub(super) const SRA1: Tableau = Tableau { stages: &[(0.0, &[]), (0.75, &[0.75])], weights: &[1.0 / 3.0, 2.0 / 3.0] };
pub(super) const RK4: Tableau = Tableau {
    stages: &[(0.0, &[]), (0.5, &[0.5]), (0.5, &[0.0, 0.5]), (1.0, &[0.0, 0.0, 1.0])],
    weights: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
};

/// The slopes of one step so far.
pub(super) struct Slopes<'a> {
    pub step: Value<'a>,
    pub taken: Vec<Value<'a>>,
}

impl<'a> Slopes<'a> {
    /// `x + h Σ wᵢ kᵢ`.
    pub fn added_to(&self, x: Value<'a>, weights: &[f64]) -> Value<'a> {
        x.plus(weights.iter().zip(&self.taken).map(|(&weight, &slope)| (weight, self.step, slope)))
    }

    pub fn take(&mut self, stages: Stages, x: Value<'a>, time: impl Fn(f64) -> Value<'a>) {
        for &(when, weights) in stages {
            let point = if weights.is_empty() { x } else { self.added_to(x, weights) };
            self.taken.push(point.drift(time(when)));
        }
    }
}

impl Tableau {
    /// What one step multiplies the solution of `x' = λx` by, where `z = hλ`.
    pub fn amplification(&self, z: Complex<f64>) -> f64 {
        let advance = |weights: &[f64], points: &[Complex<f64>]| {
            1.0 + z * weights.iter().zip(points).map(|(w, x)| w * x).sum::<Complex<f64>>()
        };
        let mut points = Vec::new();
        for (_, weights) in self.stages {
            points.push(advance(weights, &points));
        }
        advance(self.weights, &points).norm_sqr().sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Method;

    /// A rooted tree: its number of nodes, its factorial and its elementary weight at each stage.
    type Tree = (usize, f64, Vec<f64>);

    fn trees(stages: &[(f64, &[f64])], most: usize) -> Vec<Tree> {
        let mut all: Vec<Tree> = vec![(1, 1.0, vec![1.0; stages.len()])];
        for size in 2..=most {
            // Every tree is a smaller one with one more branch at its root. Repeats do no harm.
            let pairs = all.iter().flat_map(|a| all.iter().map(move |b| (a, b))).filter(|(a, b)| a.0 + b.0 == size);
            let graft = |(trunk, branch): (&Tree, &Tree)| {
                let weights = stages.iter().zip(&trunk.2).map(|((_, row), own)| own * dot(row, &branch.2));
                (size, trunk.1 / trunk.0 as f64 * branch.1 * size as f64, weights.collect())
            };
            all.extend(pairs.map(graft).collect::<Vec<Tree>>());
        }
        all
    }

    fn dot(a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    /// The highest order whose conditions hold, where the exact solution is taken at `fraction` of the step.
    fn order(stages: &[(f64, &[f64])], weights: &[f64], fraction: f64) -> usize {
        let fails = |tree: &Tree| (dot(weights, &tree.2) - fraction.powi(tree.0 as i32) / tree.1).abs() > 1e-12;
        trees(stages, 9).into_iter().find(fails).map_or(9, |tree| tree.0 - 1)
    }

    #[test]
    fn each_tableau_satisfies_its_order_conditions() {
        for method in Method::ALL {
            let tableau = method.tableau();
            assert_eq!(order(tableau.stages, tableau.weights, 1.0), method.order() as usize, "{method}");
        }
        for (method, estimates, dense) in [(Method::Tsit5, [4, 9], 4), (Method::Dop853, [5, 3], 7)] {
            let pair = method.pair().unwrap();
            let stages = [pair.tableau.stages, &[(1.0, pair.tableau.weights)], pair.extra_stages].concat();
            assert!(stages.iter().all(|(when, row)| (row.iter().sum::<f64>() - when).abs() < 1e-14));
            assert_eq!([pair.error, pair.rough_error].map(|weights| order(&stages, weights, 0.0)), estimates);
            let (theta, last) = (0.3, pair.tableau.stages.len());
            let weight = |i: usize| {
                let (b, first, end) =
                    (*pair.tableau.weights.get(i).unwrap_or(&0.0), f64::from(i == 0), f64::from(i == last));
                let terms: Vec<f64> = [b, first - b, 2.0 * b - first - end]
                    .into_iter()
                    .chain(pair.dense.iter().map(|row| row[i]))
                    .collect();
                terms
                    .iter()
                    .enumerate()
                    .rfold(0.0, |sum, (k, term)| (sum + term) * if k % 2 == 0 { theta } else { 1.0 - theta })
            };
            assert_eq!(order(&stages, &(0..stages.len()).map(weight).collect::<Vec<_>>(), theta), dense);
        }
    }
}
