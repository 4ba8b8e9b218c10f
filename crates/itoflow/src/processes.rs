//! Ready models whose moments are known in closed form.

use crate::{Model, Result};

/// `dx = sigma dW`. The model's parameters are `sigma` and the start `x0`.
#[derive(Clone, Copy, Debug)]
pub struct Brownian {
    /// The strength of the noise.
    pub sigma: f64,
    /// Where every path is at time 0.
    pub start: f64,
}

impl Brownian {
    /// The process as a model with the one state `x`.
    pub fn model(&self) -> Result<Model> {
        Model::build(|m| {
            let x = m.state("x");
            m.sde(x, m.define("sigma", self.sigma) * m.brownian("dW"));
            m.start(x, m.define("x0", self.start));
        })
    }

    /// The exact mean of `x` at a time.
    pub fn mean(&self, _time: f64) -> f64 {
        self.start
    }

    /// The exact variance of `x` at a time.
    pub fn variance(&self, time: f64) -> f64 {
        self.sigma * self.sigma * time
    }
}

/// `dx = -theta x dt + sigma dW`. The model's parameters are `theta`, `sigma` and the start `x0`.
#[derive(Clone, Copy, Debug)]
pub struct OrnsteinUhlenbeck {
    /// The rate at which paths return to zero.
    pub theta: f64,
    /// The strength of the noise.
    pub sigma: f64,
    /// Where every path is at time 0.
    pub start: f64,
}

impl OrnsteinUhlenbeck {
    /// The process as a model with the one state `x`.
    pub fn model(&self) -> Result<Model> {
        Model::build(|m| {
            let x = m.state("x");
            m.sde(x, -m.define("theta", self.theta) * x * m.dt() + m.define("sigma", self.sigma) * m.brownian("dW"));
            m.start(x, m.define("x0", self.start));
        })
    }

    /// The exact mean of `x` at a time.
    pub fn mean(&self, time: f64) -> f64 {
        self.start * (-self.theta * time).exp()
    }

    /// The exact variance of `x` at a time.
    pub fn variance(&self, time: f64) -> f64 {
        let rate = 2.0 * self.theta;
        self.sigma * self.sigma * if rate == 0.0 { time } else { -(-rate * time).exp_m1() / rate }
    }

    /// The variance after a long time, for a positive `theta`.
    pub fn stationary_variance(&self) -> f64 {
        self.sigma * self.sigma / (2.0 * self.theta)
    }
}
