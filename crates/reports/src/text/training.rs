//! What training made.

use itoflow_flows::Network;

use crate::layout::{counted, number};

/// A paragraph on the network's size and, if it has a record, its training.
pub fn training_summary(network: &Network) -> String {
    let sizes: Vec<_> = network.mlp.sizes().iter().map(ToString::to_string).collect();
    let mut text = format!("A {} network", sizes.join("-"));
    if let Some(record) = &network.training {
        let seen = number(record.training_loss, 4);
        let unseen = number(record.held_out_loss, 4);
        text += &format!(", trained for {} on {}.", counted(record.settings.steps, "step"), record.target);
        text += &match record.data_hash {
            Some(_) => format!(" Its loss is {seen} on the training rows and {unseen} on the held-out ones."),
            None => format!(" Its loss is {unseen} on fresh samples."),
        };
        text += " Even the exact field has a loss above zero.";
        if record.kept_step < record.settings.steps {
            text += &format!(" It began to overfit, so the weights of step {} were kept.", record.kept_step);
        }
    }
    text
}
