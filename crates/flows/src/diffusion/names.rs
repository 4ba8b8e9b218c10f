//! Choices that are written as names, on the command line and in files.

use itoflow::support::unknown_name_help;
use itoflow::{Error, Result};

/// The choice of this name among some, in any letter case.
pub(super) fn choose<V: Clone>(name: &str, what: &str, choices: &[(&str, V)]) -> Result<V> {
    if let Some((_, choice)) = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return Ok(choice.clone());
    }
    let names: Vec<&str> = choices.iter().map(|&(known, _)| known).collect();
    Err(Error::input(format!("unknown {what} `{name}`"), unknown_name_help(name, "choices", &names)))
}

/// Serialises a type through its `Display` and `FromStr`.
macro_rules! stored_as_text {
    ($kind:ty) => {
        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $kind {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use stored_as_text;
