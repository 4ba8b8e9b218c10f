//! Errors, signals, progress and finished reports, on their way to Python.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use itoflow::files::Replacement;
use itoflow::{Error, Progress};
use itoflow_reports::figure::{Figure, Format};
use itoflow_reports::page::{self, Block};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

const POLL: Duration = Duration::from_millis(50);

pub trait IntoPyResult<V> {
    /// A callable's own exception comes through as it was raised.
    fn py(self) -> PyResult<V>;
}

impl<V> IntoPyResult<V> for itoflow::Result<V> {
    fn py(self) -> PyResult<V> {
        self.map_err(|error| match error {
            _ if error.is_bad_input() => PyValueError::new_err(error.to_string()),
            Error::Field(own) if matches!(own.downcast_ref(), Some(Error::Cancelled)) => {
                PyKeyboardInterrupt::new_err(())
            }
            Error::Field(own) => {
                own.downcast().map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |own| *own)
            }
            Error::Write { .. } => PyOSError::new_err(error.to_string()),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            _ => PyRuntimeError::new_err(error.to_string()),
        })
    }
}

pub fn raised(error: PyErr) -> Error {
    Error::Field(Box::new(error))
}

/// `None` clears the bar.
fn show(py: Python, fraction: Option<f64>, began: Instant) -> PyResult<()> {
    py.import("itoflow._progress")?.call_method1("show", (fraction, began.elapsed().as_secs_f64())).map(drop)
}

/// Looks for Ctrl-C and shows progress, now and then.
struct Watcher {
    began: Instant,
    polled: Instant,
    interruption: Option<PyErr>,
}

impl Watcher {
    fn poll(&mut self, fraction: Option<f64>) -> bool {
        self.polled = Instant::now();
        let look = |py: Python| {
            py.check_signals()?;
            show(py, fraction, self.began)
        };
        self.interruption = self.interruption.take().or_else(|| Python::attach(look).err());
        self.interruption.is_none()
    }
}

/// Runs `work` without the GIL. Python sees signals only on its main thread, so that thread either does the work and
/// polls as it goes, which is quicker to start, or, if the work is spread over threads, only polls.
pub fn watch<V: Send>(
    py: Python,
    stays_on_this_thread: bool,
    work: impl FnOnce(&Progress) -> itoflow::Result<V> + Send,
) -> PyResult<V> {
    let began = Instant::now();
    let watcher = Arc::new(Mutex::new(Watcher { began, polled: began, interruption: None }));
    let lock = || watcher.lock().unwrap_or_else(PoisonError::into_inner);
    let result = py.detach(|| {
        if stays_on_this_thread {
            let (watcher, home) = (watcher.clone(), std::thread::current().id());
            return work(&Progress::polling(move |fraction| {
                let own = (std::thread::current().id() == home).then(|| watcher.lock().ok()).flatten();
                own.is_none_or(|mut watcher| watcher.polled.elapsed() < POLL || watcher.poll(Some(fraction)))
            }));
        }
        let (progress, (working, finished)) = (&Progress::new(), mpsc::channel::<()>());
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || (work(progress), drop(working)).0);
            while finished.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if !lock().poll(Some(progress.fraction())) {
                    progress.cancel();
                }
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    });
    let mut watcher = lock();
    if watcher.polled > began {
        let interruption = watcher.interruption.take();
        watcher.poll(None);
        watcher.interruption = interruption.or(watcher.interruption.take());
    }
    watcher.interruption.take().map_or_else(|| result.py(), Err)
}

pub fn json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

pub fn from_json<V: serde::de::DeserializeOwned>(text: &str) -> PyResult<V> {
    serde_json::from_str(text).map_err(|error| {
        PyValueError::new_err(error.to_string().split(" at line ").next().unwrap_or_default().to_string())
    })
}

/// What a writer of `itoflow_reports` writes.
pub fn text(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> PyResult<String> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}

/// A finding in every form that the command offers.
#[pyclass(frozen, get_all)]
pub struct Document {
    pub json: String,
    pub text: String,
    pub html: String,
    /// As PNG and as SVG.
    pub figure: Option<(Vec<u8>, String)>,
}

impl Document {
    /// The terminal leaves out the `highlights`.
    pub fn new(
        title: &str,
        data: &impl serde::Serialize,
        highlights: Vec<Block>,
        tables: Vec<Block>,
        figure: Option<Figure>,
    ) -> PyResult<Self> {
        Ok(Self {
            json: json(data)?,
            text: text(|out| itoflow_reports::text::write_blocks(out, &tables))?,
            html: page::html(title, &[highlights, tables].concat()).py()?,
            figure: figure.map(|figure| Ok((figure.png()?, figure.svg()?))).transpose().py()?,
        })
    }
}

#[pymethods]
impl Document {
    /// Leaves any old file whole unless it succeeds.
    #[staticmethod]
    fn write(path: std::path::PathBuf, contents: &[u8]) -> PyResult<()> {
        Replacement::new(&path).and_then(|file| file.commit_with(contents)).py()
    }
}

pub fn format(extension: &str) -> PyResult<Format> {
    Format::of(std::path::Path::new(&format!("picture.{extension}"))).py()
}

/// For work that holds the GIL and calls Python all the time, which therefore sees Ctrl-C by itself.
pub fn shown_progress() -> Progress {
    let began = Instant::now();

    Progress::polling(move |fraction| {
        began.elapsed() < POLL || Python::attach(|py| show(py, Some(fraction), began)).is_ok()
    })
}
