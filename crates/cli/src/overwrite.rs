//! Refuses, before any work, a command that would write over a file that it needs.

use std::path::Path;

use itoflow::files::{Replacement, extension};
use itoflow::{Result, require};

/// The files that a command line names.
#[derive(Default)]
pub struct Files<'a> {
    inputs: Vec<Named<'a>>,
    outputs: Vec<Named<'a>>,
}

struct Named<'a> {
    /// What a message calls it, such as `--start`.
    role: &'static str,
    path: &'a Path,
}

impl<'a> Files<'a> {
    /// An argument that may also be no file's name, such as a model's text, can be given here as it is.
    pub fn reads<P: AsRef<Path> + ?Sized + 'a>(
        mut self,
        role: &'static str,
        paths: impl IntoIterator<Item = &'a P>,
    ) -> Self {
        self.inputs.extend(paths.into_iter().map(|path| Named { role, path: path.as_ref() }));
        self
    }

    pub fn writes<P: AsRef<Path> + 'a>(mut self, role: &'static str, paths: impl IntoIterator<Item = &'a P>) -> Self {
        self.outputs.extend(paths.into_iter().map(|path| Named { role, path: path.as_ref() }));
        self
    }

    pub fn check(&self) -> Result<()> {
        for (k, output) in self.outputs.iter().enumerate() {
            for input in &self.inputs {
                require!(
                    !is_same_file(input.path, output.path),
                    "{output} would overwrite {input}, which this command reads",
                    "write to another name; to replace the input, rename the result afterwards"
                );
            }
            for earlier in &self.outputs[..k] {
                require!(
                    !clash(earlier.path, output.path),
                    "{earlier} and {output} are the same file",
                    "give each its own"
                );
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.role, self.path.display())
    }
}

/// By identity, so through any link or spelling. The comparison opens both, which would disturb a pipe.
fn is_same_file(input: &Path, output: &Path) -> bool {
    input.is_file() && output.is_file() && same_file::is_same_file(input, output).unwrap_or(false)
}

/// Whether links lead two outputs to one place. Two of one format are the same bytes, so nothing is lost.
fn clash(first: &Path, second: &Path) -> bool {
    let places = [first, second].map(Replacement::destination_of);
    extension(first) != extension(second) && matches!(places, [Ok(first), Ok(second)] if first == second)
}
