//! Works out the structure of a model's noise.

use itoflow_graph::{Input, Node, Op};

use crate::plan::Plan;
use crate::{NoiseStructure, Real, Result, Stream};

/// Commuting is an identity between formulas, so it is tested at so many random points, of all sizes.
const TRIALS: u64 = 48;

impl<T: Real> Plan<'_, T> {
    pub(crate) fn noise_structure(&self) -> Result<NoiseStructure> {
        let equations = self.model.equations();
        Ok(match self.field {
            _ if self.draws.noises == 0 => NoiseStructure::None,
            Some(field) if field.has_additive_noise() => NoiseStructure::Additive,
            Some(_) => NoiseStructure::General,
            None if equations.has_additive_noise() => NoiseStructure::Additive,
            None if self.is_diagonal() => NoiseStructure::Diagonal,
            None if self.draws.noises == 1 || self.commutes()? => NoiseStructure::Commuting,
            None => NoiseStructure::General,
        })
    }

    fn is_diagonal(&self) -> bool {
        let (equations, mut taken) = (self.model.equations(), vec![false; self.draws.noises]);
        let mut terms = (0..).zip(&equations.states).filter_map(|(own, state)| Some((own, state.noise?)));
        terms.all(|(own, term)| {
            equations.graph.reachable(&[term]).into_iter().all(|node| match equations.graph.op(node) {
                Op::Input(Input::State(state)) => state == own,
                Op::Input(Input::Noise(noise)) => !std::mem::replace(&mut taken[noise as usize], true),
                _ => true,
            })
        })
    }

    /// Whether the derivative of `G u` along `G v` equals that of `G v` along `G u`.
    fn commutes(&self) -> Result<bool> {
        let equations = self.model.equations();
        let (derived, states, noises) = (equations.derive(equations.calculus)?, self.states(), self.draws.noises);
        let terms: Vec<Option<Node>> = equations.states.iter().map(|state| state.noise).collect();
        let mut was_finite = false;
        for (trial, draws) in (0..).zip(Stream::PROBES.normals(0, 0..TRIALS, 2 * (states + noises))?.rows()) {
            let draws = draws.to_vec();
            let (sizes, u, v) =
                (&draws[states..2 * states], &draws[2 * states..][..noises], &draws[2 * states + noises..]);
            let coordinate = |k: usize| if trial % 2 == 0 { draws[k].abs() } else { draws[k] } * (sizes[k] * (trial % 6) as f64).exp();
            let x: Vec<f64> = (0..states).map(coordinate).collect();
            let (t, row) =
                (self.grid.time(self.grid.steps() * trial / TRIALS), (self.rows() - 1) * trial / (TRIALS - 1));
            let read =
                |roots: &[Option<Node>], noises: &[f64]| self.evaluate(&derived.graph, roots, row, t, &x, noises);
            let slope = |u: &[f64], v| read(&derived.noise_slopes, &[u, &read(&terms, v)].concat());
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
