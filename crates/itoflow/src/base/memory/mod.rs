//! Large arrays: refused before the work if they cannot fit, and on large pages where the system has them.

mod cgroup;

use std::path::Path;

use bytemuck::Zeroable;
use ndarray::{Array, Dim, Dimension, IntoDimension};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::{Real, Result, readable, require};

/// Asking the system takes longer than filling anything smaller.
const WORTH_ASKING: f64 = 64e6;

/// Refuses a need for more bytes than are free. Linux would grant them, and kill the process when it came to use them.
pub fn require_memory(bytes: f64, what: &str, remedy: &str) -> Result<()> {
    if bytes < WORTH_ASKING {
        return Ok(());
    }
    let free = free_bytes() as f64;
    let [needed, room] = [bytes, free].map(|size| readable(size * 1e-9, 3));
    require!(bytes <= free, "{what} needs {needed} GB of memory and {room} GB are free", "{remedy}");
    Ok(())
}

/// The least of what the machine, the process's control groups and its own limits allow.
fn free_bytes() -> u64 {
    let in_groups = cgroup::room(Path::new("/proc/self")).unwrap_or(u64::MAX);
    free_on_machine().unwrap_or(u64::MAX).min(in_groups).min(own_limit())
}

fn free_on_machine() -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything())).ok()?;
    // Other systems compress or swap on demand, so what is free there says little.
    let memory = if cfg!(target_os = "linux") { system.available_memory() } else { system.total_memory() };
    Some(memory + system.free_swap())
}

/// A list of zeros. If it cannot fit, the error names `what` and gives `remedy`.
pub(crate) fn zeroed<V: Zeroable>(length: usize, what: &str, remedy: &str) -> Result<Vec<V>> {
    require_memory(length as f64 * size_of::<V>() as f64, what, remedy)?;
    let refused = |()| crate::Error::input(format!("{what} does not fit in memory"), remedy);
    let mut values = bytemuck::allocation::try_zeroed_vec(length).map_err(refused)?;
    prefer_large_pages(&mut values);
    Ok(values)
}

/// An empty list with room for so many.
pub(crate) fn with_room<V>(length: usize) -> Vec<V> {
    let mut values = Vec::with_capacity(length);
    prefer_large_pages(values.spare_capacity_mut());
    values
}

/// Like `collect`, on large pages.
pub(crate) fn collected<V>(values: impl ExactSizeIterator<Item = V>) -> Vec<V> {
    let mut all = with_room(values.len());
    all.extend(values);
    all
}

/// The remedy for a result that does not fit.
pub(crate) const KEEP_LESS: &str = "save fewer times or paths, stream them to a file, or take only statistics";

/// An array for a result.
pub(crate) fn zeros<T: Real, const N: usize>(shape: [usize; N]) -> Result<Array<T, Dim<[usize; N]>>>
where
    Dim<[usize; N]>: Dimension,
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
{
    let length = shape.iter().fold(1usize, |product, &size| product.saturating_mul(size));
    Array::from_shape_vec(shape, zeroed(length, "the result", KEEP_LESS)?)
        .map_err(|_| crate::Error::input(format!("a result of shape {shape:?} is too large"), KEEP_LESS))
}

/// What `ulimit` allows this process.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn own_limit() -> u64 {
    let limit = |resource| {
        let mut found = libc::rlimit64 { rlim_cur: u64::MAX, rlim_max: u64::MAX };
        // SAFETY: the call only writes to `found`.
        unsafe { libc::getrlimit64(resource, &mut found) };
        found.rlim_cur
    };
    limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA))
}

#[cfg(not(target_os = "linux"))]
fn own_limit() -> u64 {
    u64::MAX
}

/// First touching 4 KiB pages costs more than simulating the values that fill them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_large_pages<V>(values: &mut [V]) {
    const PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let bytes = size_of_val(values);
    if bytes >= 2 * PAGE {
        let skipped = start.align_offset(PAGE);
        // SAFETY: the range lies within the slice, and this advice changes none of its contents. It may be ignored.
        unsafe { libc::madvise(start.add(skipped).cast(), (bytes - skipped) / PAGE * PAGE, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_large_pages<V>(_: &mut [V]) {}
