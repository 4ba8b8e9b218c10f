//! Memory that holds generated code. Hardened systems deny it: SELinux, PaX, and systemd's `MemoryDenyWriteExecute`.

use std::io;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memmap2::{Mmap, MmapMut};

/// A process may give up the right at any time, and never gets it back.
static WAS_DENIED: AtomicBool = AtomicBool::new(false);

/// A copy of `code` that can be run, and no longer written.
pub(crate) fn load(code: &[u8]) -> io::Result<Mmap> {
    let mut memory = MmapMut::map_anon(code.len())?;
    memory.copy_from_slice(code);
    memory.make_exec().inspect_err(|error| {
        if error.kind() != io::ErrorKind::OutOfMemory {
            WAS_DENIED.store(true, Relaxed);
        }
    })
}

/// As far as is known. Only the first call asks the system, which takes as long as a small run.
pub(crate) fn is_allowed() -> bool {
    static TRIAL: Once = Once::new();
    TRIAL.call_once(|| drop(load(&[0])));
    !WAS_DENIED.load(Relaxed)
}
