//! Works out the structure of a problem's noise.

use itoflow_graph::{Input, Node, Op};

use super::{Place, Problem};
use crate::{Error, Grid, NoiseStructure, Progress, Result, Stream};

/// Commuting is an identity between formulas, so it is tested at so many random points, of all sizes.
const TRIALS: u64 = 48;

impl Problem<'_> {
    /// Over the times of a grid.
    pub fn noise_structure(&self, grid: &Grid, progress: &Progress) -> Result<NoiseStructure> {
        Ok(if self.noises() == 0 {
            NoiseStructure::None
        } else if self.has_additive_noise() {
            NoiseStructure::Additive
        } else if self.field.is_some() {
            NoiseStructure::General
        } else if self.is_diagonal() {
            NoiseStructure::Diagonal
        } else if self.noises() == 1 || self.commutes(grid, progress)? {
            NoiseStructure::Commuting
        } else {
            NoiseStructure::General
        })
    }

    fn is_diagonal(&self) -> bool {
        let equations = self.equations();
        let mut is_taken = vec![false; self.noises()];
        for (own, state) in (0..).zip(&equations.states) {
            for node in equations.graph.reachable(state.noise.as_slice()) {
                match equations.graph.op(node) {
                    Op::Input(Input::State(other)) if other != own => return false,
                    Op::Input(Input::Noise(noise)) if is_taken[noise as usize] => return false,
                    Op::Input(Input::Noise(noise)) => is_taken[noise as usize] = true,
                    _ => {}
                }
            }
        }
        true
    }

    /// Whether the derivative of `G u` along `G v` equals that of `G v` along `G u`.
    fn commutes(&self, grid: &Grid, progress: &Progress) -> Result<bool> {
        let equations = self.equations();
        let derived =
            equations.derive_until(equations.calculus, || progress.check().is_err())?.ok_or(Error::Cancelled)?;
        let terms: Vec<Option<Node>> = equations.states.iter().map(|state| state.noise).collect();
        let all_draws = Stream::PROBES.normals(0, 0..TRIALS, 2 * (self.states() + self.noises()))?;
        let mut was_finite = false;
        for (trial, draws) in (0..).zip(all_draws.rows()) {
            let draws = draws.to_vec();
            let (for_states, for_noises) = draws.split_at(2 * self.states());
            let (u, v) = for_noises.split_at(self.noises());
            let place = Place {
                row: (self.rows.total() - 1) * trial / (TRIALS - 1),
                t: grid.time(grid.steps() * trial / TRIALS),
                x: &random_point(trial, for_states),
            };
            let slope = |of: &[f64], along: &[f64]| {
                let direction = self.evaluate(&derived.graph, &terms, place, along);
                self.evaluate(&derived.graph, &derived.noise_slopes, place, &[of, &direction].concat())
            };
            for (a, b) in slope(u, v).into_iter().zip(slope(v, u)) {
                if (a - b).abs() > 1e-7 * (a.abs() + b.abs()) {
                    return Ok(false);
                }
                was_finite |= (a - b).is_finite();
            }
        }
        Ok(was_finite)
    }
}

/// From two normals for each state. Every other point is positive, for models with roots and logarithms.
fn random_point(trial: u64, normals: &[f64]) -> Vec<f64> {
    let (values, sizes) = normals.split_at(normals.len() / 2);
    let coordinate = |(&value, &size): (&f64, &f64)| {
        let value = if trial.is_multiple_of(2) { value.abs() } else { value };
        value * (size * (trial % 6) as f64).exp()
    };
    values.iter().zip(sizes).map(coordinate).collect()
}
