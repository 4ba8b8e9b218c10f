//! What every layer uses: errors, times, random numbers, statistics, memory and progress.

pub(crate) mod error;
pub(crate) mod grid;
pub(crate) mod memory;
pub(crate) mod numbers;
pub(crate) mod outcome;
pub(crate) mod progress;
pub(crate) mod random;
pub(crate) mod readable;
pub(crate) mod saves;
pub(crate) mod statistics;
pub mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even if a thread panicked while holding it. That panic reaches the caller by itself.
pub(crate) fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `count` of the numbers from 0 to `last`, evenly spread and ending with `last`.
pub(crate) fn spread(count: usize, last: u64) -> impl ExactSizeIterator<Item = u64> + Clone {
    let gaps = (count.max(1) as u64 - 1).min(last);
    (0..gaps as usize + 1).map(move |k| nth_spread(k as u64, gaps, last))
}

/// One of those numbers, where there are so many gaps between them.
#[inline]
pub(crate) fn nth_spread(position: u64, gaps: u64, last: u64) -> u64 {
    match gaps {
        0 => last,
        _ if gaps == last => position,
        _ => (u128::from(position) * u128::from(last) / u128::from(gaps)) as u64,
    }
}
