//! The classical Runge–Kutta method.

use crate::method::runge_kutta::{Stage, Tableau};

pub(crate) const RK4: Tableau = Tableau {
    name: "rk4",
    order: 4,
    stages: &[
        Stage { time: 0.0, weights: &[] },
        Stage { time: 0.5, weights: &[0.5] },
        Stage { time: 0.5, weights: &[0.0, 0.5] },
        Stage { time: 1.0, weights: &[0.0, 0.0, 1.0] },
    ],
    weights: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
};
