//! The threads that parallel work runs on.
//!
//! A forked child inherits its parent's pools but not their threads, so work sent to one would wait for ever. Rayon's
//! global pool cannot be replaced. This module therefore keeps a pool for each process.

use std::num::NonZero;
use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Result;

/// Runs `work` so that its parallel parts use so many threads, or with `None` those of the pool that the caller is
/// in, or else all that are [`available`].
pub fn install<R: Send>(threads: Option<usize>, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    if is_in_pool() && threads.is_none_or(|count| count == rayon::current_num_threads()) {
        return work();
    }
    match threads {
        Some(count) => ThreadPoolBuilder::new().num_threads(count).build()?.install(work),
        None => Process::present().pool()?.install(work),
    }
}

/// How many threads [`install`] uses when it is asked for no count. This starts none.
pub fn available() -> usize {
    if is_in_pool() { rayon::current_num_threads() } else { Process::present().threads }
}

/// Whether this thread is one of a pool's, which must not block on other work for that pool.
pub fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// A link in the chain of forks that led to this process. An ancestor's pool is neither used nor dropped.
struct Process {
    id: u32,
    threads: usize,
    pool: OnceLock<ThreadPool>,
    child: OnceLock<Box<Process>>,
}

impl Process {
    fn new(id: u32) -> Self {
        let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
        let threads = asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        Self { id, threads, pool: OnceLock::new(), child: OnceLock::new() }
    }

    fn present() -> &'static Self {
        static FIRST: OnceLock<Process> = OnceLock::new();
        let id = std::process::id();
        let mut latest = FIRST.get_or_init(|| Self::new(id));
        // Only the last link can be this process. An earlier one with the same id has died.
        while latest.id != id || latest.child.get().is_some() {
            latest = latest.child.get_or_init(|| Box::new(Self::new(id)));
        }
        latest
    }

    fn pool(&self) -> Result<&ThreadPool> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let pool = ThreadPoolBuilder::new().num_threads(self.threads).build()?;
        Ok(self.pool.get_or_init(|| pool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_gets_the_threads_that_were_asked_for() -> Result<()> {
        assert_eq!(install(None, || Ok(rayon::current_num_threads()))?, available());
        install(Some(3), || {
            let outer = std::thread::current().id();
            assert_eq!(available(), 3);
            assert_eq!(install(None, || Ok(std::thread::current().id()))?, outer);
            assert_eq!(install(Some(2), || Ok(available()))?, 2);
            Ok(())
        })
    }
}
