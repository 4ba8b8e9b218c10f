//! Watching and stopping a run from another thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// Pass one to [`crate::Simulation::progress`] and poll it.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
    poll: Option<Box<dyn Fn(f64) -> bool + Send + Sync>>,
}

impl Progress {
    /// For a run that has not begun.
    pub const fn new() -> Self {
        Self { done: AtomicU64::new(0), total: AtomicU64::new(0), cancelled: AtomicBool::new(false), poll: None }
    }

    /// The working threads call `poll` often, with the fraction that is done. It cancels the run by returning false.
    pub fn polling(poll: impl Fn(f64) -> bool + Send + Sync + 'static) -> Self {
        Self { poll: Some(Box::new(poll)), ..Self::new() }
    }

    /// How much of the current stage is done, from 0 to 1. Converting output to CSV or .npz is a stage of its own.
    pub fn fraction(&self) -> f64 {
        (self.done.load(Relaxed) as f64 / self.total.load(Relaxed).max(1) as f64).min(1.0)
    }

    /// Makes the run return [`Error::Cancelled`] soon.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Starts a stage with this much work.
    pub fn begin(&self, total: u64) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    /// Counts some work as done, unless the run has been cancelled.
    pub fn advance(&self, work: u64) -> Result<()> {
        self.done.fetch_add(work, Relaxed);
        self.check()
    }

    /// Fails if the run has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.poll.as_ref().is_some_and(|poll| !poll(self.fraction())) {
            self.cancel();
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
