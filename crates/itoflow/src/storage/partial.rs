//! The hidden files that outputs grow in, and the clearing of those that killed runs left behind.
//!
//! A run locks its partial file, and the system drops the lock however the run ends. Some shared file systems keep
//! locks apart for each machine, so a file's name also says which machine made it.

use std::collections::BTreeSet;
use std::fs::{DirEntry, File, TryLockError};
use std::hash::BuildHasher;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = ".itoflow-";
const SUFFIX: &str = ".partial";
/// Where a lock proves nothing, a file is abandoned once it has not been written for so long.
const LONG_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);

/// How the names of this machine's partial files start.
fn own_prefix() -> String {
    let machine = sysinfo::System::host_name().unwrap_or_default();
    format!("{PREFIX}{:08x}-", rustc_hash::FxBuildHasher.hash_one(machine) as u32)
}

/// A new partial file, locked for as long as it is open.
pub(super) fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(&own_prefix()).suffix(SUFFIX).make_in(folder, |path| {
        let file = File::create_new(path)?;
        // Another run may have cleared it before it was locked. This error asks for another name.
        if file.lock().is_ok() && !path.exists() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        Ok(file)
    })
}

/// Removes a folder's abandoned partial files. Listing a large folder is slow, so a process looks into each only once.
pub(super) fn clear_abandoned(folder: &Path) {
    static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !CLEARED.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.into()) {
        return;
    }
    let Ok(entries) = folder.read_dir() else { return };
    for entry in entries.flatten() {
        // A file that cannot be removed, such as another user's, does this run no harm.
        let _ = remove_if_abandoned(&entry);
    }
}

fn remove_if_abandoned(entry: &DirEntry) -> io::Result<()> {
    let name = entry.file_name();
    let name = name.to_string_lossy();
    if !(name.starts_with(PREFIX) && name.ends_with(SUFFIX) && entry.file_type()?.is_file()) {
        return Ok(());
    }
    // NFS grants this lock only on a file that is open for writing.
    let file = File::options().write(true).open(entry.path())?;
    let is_long_idle = file.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle > LONG_IDLE);
    let is_abandoned = match file.try_lock() {
        Ok(()) => name.starts_with(&own_prefix()) || is_long_idle,
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(_)) => is_long_idle,
    };
    if is_abandoned { std::fs::remove_file(entry.path()) } else { Ok(()) }
}
