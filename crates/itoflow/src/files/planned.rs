//! What a plan will save, in the terms of a result file.

use super::contents::{Contents, Parameter};
use crate::Real;
use crate::plan::Plan;

pub(crate) fn contents_of<'a, T: Real>(plan: &'a Plan<T>) -> Contents<'a> {
    let parameters = plan.varied.iter();
    Contents {
        state_names: plan.model.state_names(),
        observable_names: plan.model.observable_names(),
        times: plan.saves.len(),
        time: Box::new(|save| plan.saves.time(save, &plan.grid)),
        paths: plan.paths,
        groups: plan.groups,
        parameters: parameters
            .map(|varied| Parameter { name: &varied.name, value: Box::new(|row| varied.at(row)) })
            .collect(),
    }
}
