//! What several files of the suite share.

use std::io::Write;

use itoflow::Backend;

/// Says that something was not tested. It writes past the harness, which hides what a passing test prints.
pub fn skip(reason: &str) {
    let line = format!("skipped: {reason}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Whether this machine can run a back end. If it cannot, the calling test is reported as skipping it.
pub fn is_available_or_skipped(backend: Backend) -> bool {
    if !backend.is_available() {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        skip(&format!("{test} on the {} back end, which this machine lacks", backend.name()));
    }
    backend.is_available()
}

/// The back ends of this machine. The others are reported as skipped.
pub fn backends() -> Vec<Backend> {
    Backend::ALL.into_iter().filter(|&backend| is_available_or_skipped(backend)).collect()
}

/// The text of a model with one line for each index.
pub fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|k| line(k) + "\n").collect()
}
