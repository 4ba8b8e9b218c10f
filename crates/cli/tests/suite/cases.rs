//! The known answers of `cases.toml`, and those that the examples state.

use crate::common::{command, json, look_up, stderr};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    name: String,
    command: Option<String>,
    model: Option<String>,
    #[serde(default)]
    args: String,
    #[serde(default)]
    exit: i32,
    /// A pattern for stderr.
    #[serde(default)]
    says: String,
    #[serde(default)]
    expect: Vec<Expectation>,
    covers: Option<Truth>,
    /// A quantity whose last error must be withheld.
    is_withheld: Option<String>,
}

/// A value that the quantity's last mean must be within twice its error of, unless that is withheld.
#[derive(Deserialize)]
struct Truth {
    quantity: String,
    right: f64,
}

/// Written as a list of these three.
#[derive(Deserialize)]
struct Expectation {
    what: String,
    right: f64,
    tolerance: f64,
}

#[derive(Deserialize)]
struct Cases {
    case: Vec<Case>,
}

#[test]
fn every_known_answer_holds() {
    for case in toml::from_str::<Cases>(include_str!("cases.toml")).unwrap().case {
        let first: Vec<&str> =
            [case.command.as_deref().unwrap_or("run")].into_iter().chain(case.model.as_deref()).collect();
        let output = command(&first, &case.args).arg("--json").output().unwrap();
        let name = &case.name;
        let said = stderr(&output);
        assert_eq!(output.status.code(), Some(case.exit), "{name}: {said}");
        assert!(regex_lite::Regex::new(&format!("(?i){}", case.says)).unwrap().is_match(&said), "{name}: {said}");
        let result = || serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap();
        let last_error =
            |quantity: &str| result()["stats"][quantity]["error"].as_array().unwrap().last().unwrap().as_f64();
        if let Some(Truth { quantity, right }) = case.covers {
            let miss = (look_up(&result(), &format!("stats.{quantity}.mean[-1]")) - right).abs();
            assert!(last_error(&quantity).is_none_or(|error| miss <= 2.0 * error), "{name}: out by {miss}");
        }
        if let Some(quantity) = case.is_withheld {
            assert_eq!(last_error(&quantity), None, "{name}");
        }
        for Expectation { what, right, tolerance } in case.expect {
            let got = look_up(&result(), &what);
            assert!((got - right).abs() <= tolerance, "{name}: {what} is {got}, not {right} ± {tolerance}");
        }
    }
}

#[test]
fn each_example_gives_the_answer_in_its_comment() {
    let answers = [
        ("brownian", "x.var", "4.5", 0.032),
        ("ou", "x.mean", "0.06039", 0.007),
        ("ou", "x.var", "1.6057", 0.015),
        ("gbm", "call.mean", "10.45058", 0.08),
        ("gbm", "S.var", "451.03", 4.0),
        ("heston", "call.mean", "10.39422", 0.07),
        ("cir", "r.mean", "0.049004", 1.4e-4),
        ("cir", "r.var", "6.4011e-4", 8e-6),
        ("lorenz", "x.mean", "-9.408451", 1e-6),
        ("lorenz", "y.mean", "-9.096199", 1e-6),
        ("lorenz", "z.mean", "28.581628", 1e-6),
    ];
    for answers in answers.chunk_by(|a, b| a.0 == b.0) {
        let text = std::fs::read_to_string(format!("{}/examples/{}.sde", crate::common::ROOT, answers[0].0)).unwrap();
        let result = json(&[], text.lines().find_map(|line| line.strip_prefix("#   itoflow ")).unwrap());
        for &(name, what, stated, tolerance) in answers {
            let got = look_up(&result, &format!("stats.{what}[-1]"));
            assert!(text.contains(stated), "{name} does not state {stated}");
            assert!((got - stated.parse::<f64>().unwrap()).abs() <= tolerance, "{name}: {what} is {got}");
        }
    }
}
