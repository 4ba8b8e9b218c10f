//! A file that takes the place of another only once it is whole.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::require;
use crate::{Error, Result};

/// A temporary file beside its destination. Dropping it removes it and leaves the destination as it was.
pub struct Replacement {
    temporary: NamedTempFile,
    destination: PathBuf,
    _listed: Listed,
}

/// The names of the temporary files that exist.
fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    static NAMES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().retain(|name| *name != self.0);
    }
}

impl Replacement {
    /// Fails now, and not after a long run, if `path` cannot be written.
    pub fn new(path: &Path) -> Result<Self> {
        // Through a link, the file that it points to is the one to replace.
        let destination = path.canonicalize().unwrap_or_else(|_| path.into());
        let (name, old) = (path.display(), destination.metadata().ok());
        require!(old.as_ref().is_none_or(|old| old.is_file()), "{name} is not an ordinary file", "choose another name");
        require!(
            old.as_ref().is_none_or(|old| !old.permissions().readonly()),
            "{name} is read-only",
            "choose another name"
        );
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut unfinished = unfinished();
        let temporary =
            builder.prefix(".itoflow-").suffix(".partial").tempfile_in(folder_of(&destination)).map_err(|error| {
                Error::input(
                    format!("could not create {name}: {}", error.kind()),
                    "check that its folder exists and can be written",
                )
            })?;
        if let Some(old) = old {
            temporary.as_file().set_permissions(old.permissions()).map_err(Error::writing(path))?;
        }
        unfinished.push(temporary.path().into());
        Ok(Self { _listed: Listed(temporary.path().into()), temporary, destination })
    }

    /// Removes the temporary files of all threads, and calls `exit` before any can make or commit another.
    pub fn discard_all(exit: impl FnOnce()) {
        let unfinished = unfinished();
        unfinished.iter().for_each(|name| drop(std::fs::remove_file(name)));
        exit();
    }

    pub fn destination(&self) -> &Path {
        &self.destination
    }

    pub(super) fn folder(&self) -> &Path {
        folder_of(&self.destination)
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Renames the file into place.
    pub fn commit(self) -> Result<()> {
        let _not_while_discarding = unfinished();
        self.temporary
            .persist(&self.destination)
            .map(drop)
            .map_err(|error| Error::writing(&self.destination)(error.error))
    }

    /// Writes the whole file and renames it into place.
    pub fn commit_with(self, contents: &[u8]) -> Result<()> {
        self.file().write_all(contents).map_err(Error::writing(&self.destination))?;
        self.commit()
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
