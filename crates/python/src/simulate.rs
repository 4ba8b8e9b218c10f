//! Running whatever can be simulated: a model, Langevin dynamics or a flow.

use itoflow::{ConvergenceStudy, Division, Outcome, Real, Simulation};
use itoflow_reports::figure::{Plot, convergence_figure};
use itoflow_reports::page::Block;
use itoflow_reports::text::MAX_TIMES;
use numpy::{Element, IntoPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::bridge::{Document, IntoPyResult, watch};
use crate::flows::Flow;
use crate::model::Model;
use crate::options::{self, get, with_dtype};
use crate::report::Report;
use crate::targets::Target;

/// A run of so few paths is one block, which the calling thread takes.
const ONE_BLOCK: u64 = 256;

#[pyclass(frozen)]
pub struct Langevin(itoflow::Langevin);

#[pymethods]
impl Langevin {
    #[new]
    fn new(target: &Target, sigma: f64, start_mean: Option<f64>, start_sd: Option<f64>) -> PyResult<Self> {
        itoflow::Langevin::starting_from(target.0.density().py()?, sigma, start_mean, start_sd).map(Self).py()
    }

    fn settling_time(&self) -> f64 {
        self.0.settling_time()
    }
}

#[derive(FromPyObject)]
pub enum Subject<'py> {
    Model(Bound<'py, Model>),
    Langevin(Bound<'py, Langevin>),
    Flow(Bound<'py, Flow>),
}

impl Subject<'_> {
    fn with_simulation<T: Real + Element, V>(
        &self,
        options: &Bound<PyDict>,
        work: impl FnOnce(Simulation<T>) -> PyResult<V>,
    ) -> PyResult<V> {
        let (start, simulation) = (
            options::start(options)?,
            match self {
                Self::Model(model) => model.get().0.simulate_as(),
                Self::Langevin(langevin) => langevin.get().0.simulate(),
                Self::Flow(flow) => flow.get().0.simulate(),
            },
        );
        work(options::apply(simulation, options, start.as_ref())?)
    }
}

/// The states, the observables and the outcomes' numbers, which NumPy takes over without a copy.
type Paths = (Py<PyAny>, Py<PyAny>, Py<PyAny>);

fn hand_over<T: Element>(py: Python, (states, observables, outcomes): itoflow::Paths<T>) -> Paths {
    let outcomes: Vec<u8> = outcomes.into_iter().map(|outcome: Outcome| outcome as u8).collect();
    let [states, observables] = [states, observables].map(|array| array.into_pyarray(py).into_any().unbind());
    (states, observables, outcomes.into_pyarray(py).into_any().unbind())
}

#[pyfunction]
pub fn solve(subject: Subject, options: &Bound<PyDict>) -> PyResult<(Report, Option<Paths>)> {
    fn solve_as<T: Real + Element>(subject: Subject, options: &Bound<PyDict>) -> PyResult<(Report, Option<Paths>)> {
        let (out, keeps_paths) = (get::<std::path::PathBuf>(options, "out")?, !options.contains("streams")?);
        let langevin = if let Subject::Langevin(langevin) = &subject { Some(&langevin.get().0) } else { None };
        let mut plot = Plot { density: langevin.map(|langevin| langevin.density().clone()), ..Plot::default() };
        let (report, paths) = subject.with_simulation::<T, _>(options, |run| {
            let run = if options.contains("plots")? { plot.prepare(run).py()? } else { run };
            let outline = run.outline().py()?;
            // Whoever keeps the paths may never look at the statistics, so Python asks for the rest when it needs them.
            let defers = outline.is_cheap_to_repeat && (keeps_paths || out.is_some());
            let run = if defers { run.summarise_at_most(MAX_TIMES) } else { run };
            let is_small =
                outline.paths * outline.groups <= ONE_BLOCK && !outline.needs_pilot && !options.contains("threads")?;
            watch(options.py(), is_small, |progress| {
                let run = run.progress(progress);
                match out {
                    Some(path) => Ok((run.write(path)?, None)),
                    None if keeps_paths => {
                        run.solve().map(|all| (all.report, Some((all.states, all.observables, all.outcomes))))
                    }
                    None => Ok((run.run()?, None)),
                }
            })
        })?;
        plot.mixing = langevin.map_or(Ok(Vec::new()), |langevin| langevin.mixing(&report)).py()?;
        Ok((Report { report, plot }, paths.map(|paths| hand_over(options.py(), paths))))
    }
    with_dtype!(options, solve_as(subject, options))
}

#[pyfunction]
pub fn converge(subject: Subject, options: &Bound<PyDict>, methods: Vec<String>, levels: u32) -> PyResult<Document> {
    fn study<T: Real + Element>(
        subject: Subject,
        options: &Bound<PyDict>,
        study: &ConvergenceStudy,
    ) -> PyResult<itoflow::Convergence> {
        subject.with_simulation::<T, _>(options, |run| {
            watch(options.py(), false, |progress| run.progress(progress).converge(study))
        })
    }
    let methods = methods.iter().map(|name| name.parse()).collect::<itoflow::Result<_>>().py()?;
    let found = with_dtype!(options, study(subject, options, &ConvergenceStudy { methods, levels }))?;
    let (figure, tables) = (convergence_figure(&found), itoflow_reports::text::convergence_blocks(&found));
    Document::new(
        "Convergence",
        &found,
        vec![Block::figure("Errors against cost", &figure).py()?],
        tables,
        Some(figure),
    )
}

fn pack(value: &impl serde::Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), value)).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn unpack<V: serde::de::DeserializeOwned>(bytes: &[u8]) -> PyResult<V> {
    let found = postcard::from_bytes::<(String, V)>(bytes).ok().filter(|found| found.0 == env!("CARGO_PKG_VERSION"));
    found.map(|found| found.1).ok_or_else(|| {
        PyValueError::new_err("a worker has another version of itoflow\nhelp: install the same one everywhere")
    })
}

/// The division, and the first and the end path of each part.
#[pyfunction]
pub fn divide(subject: Subject, options: &Bound<PyDict>) -> PyResult<(Vec<u8>, Vec<(u64, u64)>)> {
    fn divide_as<T: Real + Element>(subject: Subject, options: &Bound<PyDict>) -> PyResult<Division> {
        subject.with_simulation::<T, _>(options, |run| {
            watch(options.py(), false, |progress| run.progress(progress).divide())
        })
    }
    let division = with_dtype!(options, divide_as(subject, options))?;
    Ok((pack(&division)?, division.ranges().into_iter().map(|range| (range.start, range.end)).collect()))
}

#[pyfunction]
pub fn run_part(
    subject: Subject,
    options: &Bound<PyDict>,
    division: &[u8],
    range: (u64, u64),
) -> PyResult<(Vec<u8>, Option<Paths>)> {
    fn run_as<T: Real + Element>(
        subject: Subject,
        options: &Bound<PyDict>,
        division: &Division,
        range: (u64, u64),
    ) -> PyResult<(Vec<u8>, Option<Paths>)> {
        let (py, keeps_paths) = (options.py(), !options.contains("streams")?);
        let (part, paths) = subject.with_simulation::<T, _>(options, |run| {
            py.detach(|| run.run_part(division, range.0..range.1, keeps_paths)).py()
        })?;
        Ok((pack(&part)?, paths.map(|paths| hand_over(py, paths))))
    }
    with_dtype!(options, run_as(subject, options, &unpack(division)?, range))
}

#[pyfunction]
pub fn merge(
    subject: Subject,
    options: &Bound<PyDict>,
    division: &[u8],
    parts: Vec<Vec<u8>>,
    seconds: f64,
) -> PyResult<Report> {
    fn merge_as<T: Real + Element>(
        subject: Subject,
        options: &Bound<PyDict>,
        division: &Division,
        parts: Vec<itoflow::Part>,
    ) -> PyResult<itoflow::Report> {
        subject.with_simulation::<T, _>(options, |run| options.py().detach(|| run.merge(division, parts)).py())
    }
    let parts = parts.iter().map(|bytes| unpack(bytes)).collect::<PyResult<_>>()?;
    let mut report = with_dtype!(options, merge_as(subject, options, &unpack(division)?, parts))?;
    report.seconds += seconds;
    Ok(Report { report, plot: Plot::default() })
}
