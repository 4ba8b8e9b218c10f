//! A file that takes the place of another only once it is whole.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use super::partial;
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

/// An entry of that list, for as long as it lives.
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().retain(|name| *name != self.0);
    }
}

impl Replacement {
    /// Fails now, and not after a long run, if `path` cannot be written. Clears what killed runs left beside it.
    pub fn new(path: &Path) -> Result<Self> {
        let name = path.display();
        let old = path.metadata().ok();
        if let Some(old) = &old {
            require!(old.is_file(), "{name} is not an ordinary file", "choose another name");
            require!(!old.permissions().readonly(), "{name} is read-only", "choose another name");
        }
        let destination = Self::destination_of(path)?;
        partial::clear_abandoned(folder_of(&destination));
        let mut unfinished = unfinished();
        let temporary = partial::create_in(folder_of(&destination)).map_err(not_created(path))?;
        if let Some(old) = old {
            temporary.as_file().set_permissions(old.permissions()).map_err(Error::writing(path))?;
        }
        unfinished.push(temporary.path().into());
        Ok(Self { _listed: Listed(temporary.path().into()), temporary, destination })
    }

    /// The file that writing to `path` makes or replaces. Through a link that is the link's target, even a missing one.
    pub fn destination_of(path: &Path) -> Result<PathBuf> {
        follow_links(path).map_err(not_created(path))
    }

    /// Removes the temporary files of all threads, and calls `exit` before any can make or commit another.
    pub fn discard_all(exit: impl FnOnce()) {
        let unfinished = unfinished();
        unfinished.iter().for_each(|name| drop(std::fs::remove_file(name)));
        exit();
    }

    /// The file that [`Self::commit`] will make or replace.
    pub fn destination(&self) -> &Path {
        &self.destination
    }

    pub(super) fn folder(&self) -> &Path {
        folder_of(&self.destination)
    }

    /// The temporary file, to write the contents to.
    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Renames the file into place.
    pub fn commit(self) -> Result<()> {
        let _not_while_discarding = unfinished();
        let persisted = self.temporary.persist(&self.destination);
        let file = persisted.map_err(|error| Error::writing(&self.destination)(error.error))?;
        // Closing would not drop the lock while a forked process still has the file open.
        let _ = file.unlock();
        Ok(())
    }

    /// Writes the whole file and renames it into place.
    pub fn commit_with(self, contents: &[u8]) -> Result<()> {
        self.file().write_all(contents).map_err(Error::writing(&self.destination))?;
        self.commit()
    }
}

fn not_created(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let link = path.read_link().map_or(String::new(), |target| format!(" (a link to {})", target.display()));
        Error::input(
            format!("could not create {}{link}: {}", path.display(), error.kind()),
            "check that its folder exists and can be written",
        )
    }
}

fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_path_buf();
    // The system reports a circle of links as another error than this, so the loop ends.
    while path.metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        let Ok(target) = path.read_link() else {
            let name = path.file_name().ok_or(io::ErrorKind::NotFound)?;
            return Ok(folder_of(&path).canonicalize()?.join(name));
        };
        path = folder_of(&path).join(target);
    }
    // This fails where the system forbids following the link, which `canonicalize` would not notice.
    path.metadata()?;
    path.canonicalize()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
