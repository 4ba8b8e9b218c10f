//! The two things that can be checked: the engine, and a user's own step function.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, aview1, aview2};

use crate::require;
use crate::{Error, Field, FieldResult, Gaussian, Langevin, Method, Mixture, OrnsteinUhlenbeck, Result, Save};

/// The drift of a test equation, `slope (x - centre)`. It counts its calls.
#[derive(Clone, Debug)]
pub struct Drift {
    slope: f64,
    centre: f64,
    calls: Arc<AtomicU64>,
}

impl Drift {
    fn new(slope: f64, centre: f64) -> Self {
        Self { slope, centre, calls: Arc::default() }
    }

    /// The drift of every path. One call is one evaluation.
    pub fn at(&self, _time: f64, x: &[f64]) -> Vec<f64> {
        self.calls.fetch_add(1, Relaxed);
        x.iter().map(|x| self.slope * (x - self.centre)).collect()
    }
}

impl Field for Drift {
    fn dimension(&self) -> usize {
        1
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.column_mut(0).assign(&aview1(&self.at(t, &x.column(0).to_vec())));
        Ok(())
    }
}

/// A solver of `dx = drift(t, x) dt + sigma dW` in one dimension, which draws its own noise.
pub trait OwnSolver {
    /// Called before each experiment. The same seed should give the same noise.
    fn restart(&mut self, seed: u64) -> FieldResult;

    /// Moves every path from `t` to `t + h`.
    fn step(&mut self, drift: &Drift, sigma: f64, t: f64, h: f64, x: &mut Vec<f64>) -> FieldResult;

    /// Its order with no noise.
    fn order(&self) -> u32 {
        1
    }

    /// How many times a step should call the drift.
    fn evaluations_per_step(&self) -> u64 {
        self.order().into()
    }

    /// The drift that the solver's Langevin sampler makes of a score, if it has such a sampler.
    fn langevin_drift(&mut self, _score: f64, _sigma: f64) -> FieldResult<Option<f64>> {
        Ok(None)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Normal {
    pub mean: f64,
    pub variance: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Experiment {
    pub process: OrnsteinUhlenbeck,
    /// If given, Langevin dynamics toward it takes the place of the process's drift.
    pub target: Option<Normal>,
    pub to: f64,
    pub steps: u64,
    /// The states are kept at the start and after every so many steps.
    pub every: u64,
    pub paths: u64,
    pub seed: u64,
}

/// What is claimed for one method.
pub(super) struct Scheme {
    pub name: &'static str,
    pub method: Method,
    pub order: u32,
    pub evaluations: u64,
}

pub(super) trait Subject {
    /// The first is the one that runs the experiments with noise.
    fn schemes(&self) -> Vec<Scheme>;
    /// One row for each kept time and one column for each path, or `None` if the subject cannot run this.
    fn run(&mut self, method: Method, experiment: &Experiment) -> Result<Option<Array2<f64>>>;
    /// How often the drift is really called in so many steps.
    fn count_calls(&mut self, method: Method, steps: u64) -> Result<u64>;
}

pub(super) struct Engine;

impl Subject for Engine {
    fn schemes(&self) -> Vec<Scheme> {
        let scheme = |name, method, order| Scheme { name, method, order, evaluations: order.into() };
        vec![scheme("Euler", Method::Euler, 1), scheme("Heun", Method::Heun, 2)]
    }

    fn run(&mut self, method: Method, experiment: &Experiment) -> Result<Option<Array2<f64>>> {
        let &Experiment { process, to, steps, every, paths, seed, .. } = experiment;
        let model = match experiment.target {
            Some(Normal { mean, variance }) => {
                let target = Arc::new(Mixture::from(Gaussian::isotropic(&[mean], variance.sqrt())?));
                Langevin::starting_from(target, process.sigma, Some(process.start), Some(0.0))?.model().clone()
            }
            None if method == Method::Euler => process.model()?,
            None => format!("x' = -{}*x; start x = {}", process.theta, process.start).parse()?,
        };
        let run = model.simulate().method(method).to(to).steps(steps).paths(paths).seed(seed).save(Save::Every(every));
        Ok(Some(run.without_errors().solve()?.states.remove_axis(Axis(2))))
    }

    fn count_calls(&mut self, method: Method, steps: u64) -> Result<u64> {
        let drift = Drift::new(-1.0, 0.0);
        drift.simulate().start(aview2(&[[1.0]])).method(method).to(1.0).steps(steps).without_errors().run()?;
        Ok(drift.calls.load(Relaxed))
    }
}

pub(super) struct Own<'a>(pub &'a mut dyn OwnSolver);

impl Own<'_> {
    fn drive(&mut self, drift: &Drift, experiment: &Experiment) -> Result<Array2<f64>> {
        let &Experiment { process, to, steps, every, paths, seed, .. } = experiment;
        let mut x = vec![process.start; paths as usize];
        let h = to / steps as f64;
        let mut kept = Array2::from_elem(((steps / every) as usize + 1, x.len()), process.start);
        self.0.restart(seed).map_err(Error::Field)?;
        for step in 1..=steps {
            self.0.step(drift, process.sigma, (step - 1) as f64 * h, h, &mut x).map_err(Error::Field)?;
            let returned = x.len() as u64;
            require!(returned == paths, "the step gave {returned} values for {paths} paths", "give one for each path");
            if step % every == 0 {
                kept.row_mut((step / every) as usize).assign(&aview1(&x));
            }
        }
        Ok(kept)
    }
}

impl Subject for Own<'_> {
    fn schemes(&self) -> Vec<Scheme> {
        let order = self.0.order();
        let evaluations = self.0.evaluations_per_step();
        vec![Scheme { name: "The step", method: Method::Euler, order, evaluations }]
    }

    fn run(&mut self, _: Method, experiment: &Experiment) -> Result<Option<Array2<f64>>> {
        let drift = match experiment.target {
            None => Some(Drift::new(-experiment.process.theta, 0.0)),
            // A Gaussian's score is linear, so its slope tells the whole drift.
            Some(Normal { mean, variance }) => {
                let slope = self.0.langevin_drift(-1.0 / variance, experiment.process.sigma).map_err(Error::Field)?;
                slope.map(|slope| Drift::new(slope, mean))
            }
        };
        drift.map(|drift| self.drive(&drift, experiment)).transpose()
    }

    fn count_calls(&mut self, _: Method, steps: u64) -> Result<u64> {
        let drift = Drift::new(-1.0, 0.0);
        let process = OrnsteinUhlenbeck { theta: 1.0, sigma: 0.0, start: 1.0 };
        self.drive(&drift, &Experiment { process, target: None, to: 1.0, steps, every: steps, paths: 1, seed: 0 })?;
        Ok(drift.calls.load(Relaxed))
    }
}
