//! Forks and the interpreter's exit, while other threads are inside this module. `_process.py` registers the hooks.
//!
//! A fork copies locks but not the threads that hold them, so it waits until [`Work`] has paused between steps.
//! An exit ends daemon threads by unwinding them, which aborts the process if a Rust frame is in the way, so it first
//! makes each [`Call`] raise `SystemExit`. All the state is atomic, since a lock here would have the same trouble.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// A fork or an exit waits no longer, since a user's function may never return.
const PATIENCE: Duration = Duration::from_secs(5);
/// The time that an interrupted thread gets to free its arrays, which torch cannot do once the exit is under way.
const GRACE: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(1);

static OPEN_CALLS: AtomicUsize = AtomicUsize::new(0);
static UNPAUSED_WORK: AtomicUsize = AtomicUsize::new(0);
static PENDING_FORKS: AtomicUsize = AtomicUsize::new(0);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// That thread goes on to run other exit handlers, which may solve.
    static LEADS_THE_EXIT: Cell<bool> = const { Cell::new(false) };
}

/// A child's counts start again from zero, even if it was forked from within a call.
fn decrement(count: &AtomicUsize) {
    count.update(SeqCst, SeqCst, |count| count.saturating_sub(1));
}

fn wait_for_zero(count: &AtomicUsize) {
    let began = Instant::now();
    while count.load(SeqCst) > 0 && began.elapsed() < PATIENCE {
        std::thread::sleep(TICK);
    }
}

/// Whether the global pools of rayon and of the ONNX runtime may have lost their threads.
pub fn is_forked() -> bool {
    IS_FORKED.load(SeqCst)
}

/// Raises `SystemExit`, which ends a thread quietly, if another thread is ending the interpreter.
pub fn check_exit() -> PyResult<()> {
    if IS_EXITING.load(SeqCst) && !LEADS_THE_EXIT.get() { Err(PySystemExit::new_err(())) } else { Ok(()) }
}

/// Native code that may run Python code. The exit waits until this is dropped.
pub struct Call(());

impl Call {
    pub fn begin() -> PyResult<Self> {
        OPEN_CALLS.fetch_add(1, SeqCst);
        let call = Self(());
        check_exit()?;
        Ok(call)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        decrement(&OPEN_CALLS);
    }
}

/// Native code that runs without the GIL, and may hold the locks of compiled kernels, fonts or files.
pub struct Work {
    paused_threads: AtomicUsize,
}

impl Work {
    /// The caller must not hold the GIL, which a pending fork needs.
    pub fn begin() -> Self {
        let work = Self { paused_threads: AtomicUsize::new(0) };
        UNPAUSED_WORK.fetch_add(1, SeqCst);
        work.pause_for_forks();
        work
    }

    /// For the working threads to call between steps, where they hold no lock.
    pub fn pause_for_forks(&self) {
        while PENDING_FORKS.load(SeqCst) > 0 {
            if self.paused_threads.fetch_add(1, SeqCst) == 0 {
                decrement(&UNPAUSED_WORK);
            }
            wait_for_zero(&PENDING_FORKS);
            if self.paused_threads.fetch_sub(1, SeqCst) == 1 {
                UNPAUSED_WORK.fetch_add(1, SeqCst);
            }
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        decrement(&UNPAUSED_WORK);
    }
}

/// Calls a function as a [`Call`].
#[pyfunction(signature = (function, *arguments))]
pub fn guarded<'py>(function: &Bound<'py, PyAny>, arguments: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let _call = Call::begin()?;
    function.call1(arguments)
}

#[pyfunction]
pub fn before_exit(py: Python) {
    LEADS_THE_EXIT.set(true);
    IS_EXITING.store(true, SeqCst);
    if OPEN_CALLS.load(SeqCst) > 0 {
        py.detach(|| {
            wait_for_zero(&OPEN_CALLS);
            std::thread::sleep(GRACE);
        });
    }
}

#[pyfunction]
pub fn before_fork(py: Python) {
    PENDING_FORKS.fetch_add(1, SeqCst);
    // A worker that forks from a user's function would be waiting for itself.
    if !itoflow::support::threads::is_in_pool() {
        py.detach(|| wait_for_zero(&UNPAUSED_WORK));
    }
}

#[pyfunction]
pub fn after_fork_in_parent() {
    decrement(&PENDING_FORKS);
}

#[pyfunction]
pub fn after_fork_in_child() {
    IS_FORKED.store(true, SeqCst);
    for count in [&OPEN_CALLS, &UNPAUSED_WORK, &PENDING_FORKS] {
        count.store(0, SeqCst);
    }
}
