//! The crate's imports run one way.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// The modules in `folder`, each with the siblings that it imports as `use {prefix}::sibling`.
fn imports(folder: &Path, prefix: &str) -> BTreeMap<String, Vec<String>> {
    let start = format!("use {prefix}::");
    let mut imports = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let text = source(&path);
        let paths = text.lines().filter_map(|line| line.strip_prefix(&start));
        let used = paths.filter_map(|path| path.split([':', ';']).next()).map(String::from).collect();
        imports.insert(path.file_stem().unwrap().to_str().unwrap().to_string(), used);
    }
    imports
}

/// The text of a file, or of all those in a folder.
fn source(path: &Path) -> String {
    if path.is_file() {
        return fs::read_to_string(path).unwrap();
    }
    fs::read_dir(path).unwrap().map(|entry| source(&entry.unwrap().path())).collect()
}

#[test]
fn no_modules_import_each_other() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (folder, prefix) in [("", "crate"), ("text", "super"), ("derivative", "super"), ("calculus", "super")] {
        let mut remaining = imports(&root.join(folder), prefix);
        assert!(remaining.values().any(|used| !used.is_empty()));
        // Take away modules that need no other that is left. A circle can never be taken away.
        while !remaining.is_empty() {
            let needs_another =
                |name: &String| remaining[name].iter().any(|other| other != name && remaining.contains_key(other));
            let free = remaining.keys().find(|name| !needs_another(name)).cloned();
            remaining.remove(&free.unwrap_or_else(|| panic!("there is a circle in {remaining:?}")));
        }
    }
}
