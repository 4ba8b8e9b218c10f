//! Running work without the GIL, while looking for Ctrl-C and showing progress.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use itoflow::support::threads;
use itoflow::{Progress, Result};
use pyo3::prelude::*;

use crate::errors::IntoPyResult;
use crate::process::{self, Call, Work};

const POLL: Duration = Duration::from_millis(50);

static DISPLAY: OnceLock<Py<PyAny>> = OnceLock::new();

/// Names the function that gets the fraction that is done and the seconds so far.
#[pyfunction]
pub fn show_progress_with(display: Py<PyAny>) {
    DISPLAY.get_or_init(|| display);
}

/// `None` clears the bar.
fn show(py: Python, fraction: Option<f64>, began: Instant) -> PyResult<()> {
    if let Some(display) = DISPLAY.get() {
        display.call1(py, (fraction, began.elapsed().as_secs_f64()))?;
    }
    Ok(())
}

/// Where work runs. Python sees signals only on its main thread, so the calling thread always does the polling.
#[derive(Clone, Copy)]
pub enum Place {
    /// Quicker to start.
    ThisThread,
    /// With so many threads, or all.
    Pool(Option<usize>),
    /// The same for a part of a run, which leaves the progress bar to the whole.
    Part(Option<usize>),
}

struct Watcher {
    began: Instant,
    polled: Instant,
    shows_progress: bool,
    interruption: Option<PyErr>,
}

impl Watcher {
    /// Tells whether the work should go on.
    fn poll(&mut self, fraction: f64) -> bool {
        self.polled = Instant::now();
        if self.interruption.is_none() {
            self.interruption = self.look(fraction).err();
        }
        self.interruption.is_none()
    }

    fn look(&self, fraction: f64) -> PyResult<()> {
        process::check_exit()?;
        Python::attach(|py| {
            py.check_signals()?;
            if self.shows_progress { show(py, Some(fraction), self.began) } else { Ok(()) }
        })
    }
}

fn lock(watcher: &Mutex<Watcher>) -> MutexGuard<'_, Watcher> {
    watcher.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` without the GIL. Ctrl-C and the interpreter's exit cancel it, and a fork pauses it.
pub fn watch<V: Send>(py: Python, place: Place, work: impl FnOnce(&Progress) -> Result<V> + Send) -> PyResult<V> {
    let _call = Call::begin()?;
    let began = Instant::now();
    let shows_progress = !matches!(place, Place::Part(_));
    let watcher = Arc::new(Mutex::new(Watcher { began, polled: began, shows_progress, interruption: None }));
    let result = py.detach(|| match place {
        Place::Pool(count) | Place::Part(count) if !threads::is_in_pool() => work_in_pool(&watcher, count, work),
        _ => work_here(watcher.clone(), work),
    });
    let mut watcher = lock(&watcher);
    let cleared = if shows_progress && watcher.polled > began { show(py, None, began) } else { Ok(()) };
    match watcher.interruption.take() {
        Some(interruption) => Err(interruption),
        None => cleared.and(result.py()),
    }
}

fn work_here<V>(watcher: Arc<Mutex<Watcher>>, work: impl FnOnce(&Progress) -> Result<V>) -> Result<V> {
    let home = std::thread::current().id();
    let running = Work::begin();
    work(&Progress::polling(move |fraction| {
        running.pause_for_forks();
        if std::thread::current().id() != home {
            return true;
        }
        let mut watcher = lock(&watcher);
        watcher.polled.elapsed() < POLL || watcher.poll(fraction)
    }))
}

fn work_in_pool<V: Send>(
    watcher: &Mutex<Watcher>,
    count: Option<usize>,
    work: impl FnOnce(&Progress) -> Result<V> + Send,
) -> Result<V> {
    let running = Work::begin();
    let progress = &Progress::polling(move |_| {
        running.pause_for_forks();
        true
    });
    let (working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            let _hangs_up_when_done = working;
            threads::install(count, || work(progress))
        });
        while finished.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if !lock(watcher).poll(progress.fraction()) {
                progress.cancel();
            }
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Runs brief work, which may be parallel, without the GIL.
pub fn detached<V: Send>(py: Python, work: impl FnOnce() -> Result<V> + Send) -> PyResult<V> {
    let result = py.detach(|| {
        let _running = Work::begin();
        if process::is_forked() { threads::install(None, work) } else { work() }
    });
    result.py()
}

/// For work that holds the GIL and calls Python all the time, which therefore sees Ctrl-C by itself.
pub fn shown_progress() -> Progress {
    let began = Instant::now();
    Progress::polling(move |fraction| {
        began.elapsed() < POLL || Python::attach(|py| show(py, Some(fraction), began)).is_ok()
    })
}
