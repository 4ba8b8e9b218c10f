//! Runs the built command from the repository's root.

use std::path::Path;
use std::process::{Command, Output};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// `first` are arguments as they stand, and `flags` are split at spaces.
pub fn command(first: &[&str], flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_itoflow"));
    command.current_dir(ROOT).args(first).args(flags.split_whitespace());
    command
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// What a command that must succeed prints.
pub fn stdout(first: &[&str], flags: &str) -> String {
    let output = command(first, flags).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    String::from_utf8(output.stdout).unwrap()
}

pub fn json(first: &[&str], flags: &str) -> serde_json::Value {
    serde_json::from_str(&stdout(first, &format!("{flags} --json"))).unwrap()
}

/// Everything in a folder, hidden files too, in order.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A number in the JSON, named as in `stats.x.mean[-1]` or `failed/paths`.
pub fn look_up(json: &serde_json::Value, name: &str) -> f64 {
    if let Some((numerator, denominator)) = name.split_once('/') {
        return look_up(json, numerator) / look_up(json, denominator);
    }
    let found = name.split(['.', '[']).fold(json, |value, key| match key.trim_end_matches(']').parse::<isize>() {
        Ok(index) => &value[index.rem_euclid(value.as_array().unwrap().len() as isize) as usize],
        Err(_) => &value[key],
    });
    found.as_f64().or(found.as_bool().map(f64::from)).unwrap_or_else(|| panic!("{name} is {found}"))
}
