//! The explicit midpoint rule.

use crate::method::runge_kutta::{Stage, Tableau};

pub(crate) const MIDPOINT: Tableau = Tableau {
    name: "midpoint",
    order: 2,
    stages: &[Stage { time: 0.0, weights: &[] }, Stage { time: 0.5, weights: &[0.5] }],
    weights: &[0.0, 1.0],
};
