//! Each stated limit, at its edge and just past it.

use itoflow_graph::{Builder, MAX_NESTING, MAX_NODES, MAX_STATES, MAX_TEXT_BYTES, MAX_TOKENS, parse};

use crate::language::at;
use crate::support::numbered;

#[track_caller]
fn assert_limit(limit: usize, text_of_size: impl Fn(usize) -> String, cause: &str) {
    assert_eq!(parse(&text_of_size(limit)).err().map(|error| error.message), None);
    assert!(parse(&text_of_size(limit + 1)).err().unwrap().message.contains(cause));
}

#[test]
fn nesting() {
    for (open, close) in [("(", ")"), ("sin(", ")"), ("-", ""), ("x^", ""), ("1 + 2*(", ")")] {
        let nested = |depth| format!("x' = {}x{}", open.repeat(depth), close.repeat(depth));
        assert_limit(MAX_NESTING, nested, "nests");
        assert!(parse(&nested(100_000)).unwrap_err().message.contains("nests"));
    }
}

#[test]
fn text_length() {
    assert_limit(MAX_TEXT_BYTES, |bytes| format!("x' = 1 #{}", " ".repeat(bytes - 8)), "16 MiB");
}

#[test]
fn tokens() {
    let text = |tokens: usize| format!("y' = 0\nx' = {}x{}\n", "-".repeat(tokens % 2), "+0".repeat(tokens / 2 - 4));
    assert_limit(MAX_TOKENS, text, "names, numbers and symbols");
}

#[test]
fn states() {
    assert_limit(MAX_STATES, |states| numbered(states, "x#' = 0", "\n"), "states");
}

#[test]
fn operations() {
    let m = Builder::new();
    let x = m.state("x");
    let one = m.define("one", 1.0);
    let slope = (0..MAX_NODES).fold(x, |sum, _| sum + one);
    m.ode(x, slope);
    assert!(m.finish().is_ok());
    m.observe("more", slope + one);
    assert!(m.finish().err().unwrap().message.contains("operations"));
}

#[test]
fn long_texts_need_no_deep_stack() {
    assert_eq!(at(&vec!["x"; 200_000].join(" + "), 1.0, 0.0), 200_000.0);
    let chain: String = (0..50_000).map(|k| format!("; a{k} = a{} + 1", k + 1)).collect();
    assert_eq!(at(&format!("a0{chain}; a50000 = x"), 1.0, 0.0), 50_001.0);
}
