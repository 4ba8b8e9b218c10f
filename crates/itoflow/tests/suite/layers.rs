//! The library's layers run one way: each module uses only those that `lib.rs` lists in an earlier paragraph.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then(|| path.into())),
    }
}

struct Layers {
    /// Of each module.
    levels: HashMap<String, usize>,
    /// The module behind each name that the root exports.
    homes: HashMap<String, String>,
}

impl Layers {
    fn read() -> Self {
        let root = std::fs::read_to_string(source().join("lib.rs")).unwrap();
        let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
        let mut levels = HashMap::new();
        for (level, paragraph) in root.split("\n\n").enumerate() {
            levels.extend(declaration.captures_iter(paragraph).map(|found| (found[1].to_string(), level)));
        }
        let word = Regex::new(r"\w+").unwrap();
        let mut homes = HashMap::new();
        for export in Regex::new(r"(?m)^(?:pub )?use (\w+)::(?:\w+::)*([^;]*);").unwrap().captures_iter(&root) {
            homes.extend(word.find_iter(&export[2]).map(|name| (name.as_str().to_string(), export[1].to_string())));
        }
        // These only gather names from all over, so nothing inside the crate may go through them.
        for facade in Regex::new(r"(?m)^pub mod (\w+) \{").unwrap().captures_iter(&root) {
            levels.insert(facade[1].into(), usize::MAX);
        }
        Self { levels, homes }
    }

    /// The modules that this code, in this module, should not use.
    fn violations(&self, module: &str, code: &str) -> Vec<String> {
        let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let first_segment = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
        let mut violations = Vec::new();
        for path in Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap().captures_iter(&code) {
            for name in first_segment.captures_iter(&path[1]) {
                let used = self.homes.get(&name[1]).map_or(&name[1], String::as_str);
                if used != module && self.levels.get(used).is_some_and(|&level| level >= self.levels[module]) {
                    violations.push(used.to_string());
                }
            }
        }
        violations
    }
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let layers = Layers::read();
    let files = rust_files(&source());
    assert!(files.len() > 50);
    for file in files.iter().filter(|file| !file.ends_with("lib.rs")) {
        let top = Path::new(file.strip_prefix(source()).unwrap().iter().next().unwrap());
        let module = top.file_stem().unwrap().to_str().unwrap();
        let violations = layers.violations(module, &std::fs::read_to_string(file).unwrap());
        assert!(violations.is_empty(), "{} uses {violations:?}", file.display());
    }
}

#[test]
fn an_import_that_points_up_is_found() {
    let layers = Layers::read();
    assert_eq!(layers.violations("plan", "use crate::{Grid, Report};"), ["api"]);
    assert_eq!(layers.violations("plan", "let x = crate::execute::Tally::default();"), ["execute"]);
}
