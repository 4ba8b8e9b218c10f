//! Running whatever can be simulated: a model, Langevin dynamics or a flow.

use itoflow::{ConvergenceStudy, Outline, Real, Simulation};
use itoflow_reports::figure::{Plot, convergence_figure};
use itoflow_reports::page::Block;
use itoflow_reports::text::{MAX_TIMES, convergence_blocks};
use numpy::{Element, IntoPyArray};
use pyo3::prelude::*;

use crate::bridge::Document;
use crate::errors::IntoPyResult;
use crate::flows::Flow;
use crate::model::Model;
use crate::options::{Options, with_dtype};
use crate::process;
use crate::report::Report;
use crate::targets::Target;
use crate::watching::{Place, detached, watch};

/// A run of so few paths is one block, which the calling thread takes.
const ONE_BLOCK: u64 = 256;
/// So few paths are never shared among threads.
const ONE_TILE: u64 = 64;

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
    /// Lends `work` the run that the options describe. Its errors are left to [`estimate_errors`].
    pub fn with_simulation<T: Real + Element, V>(
        &self,
        options: &Options,
        work: impl FnOnce(Simulation<T>) -> PyResult<V>,
    ) -> PyResult<V> {
        let start = options.start()?;
        let simulation = match self {
            Self::Model(model) => model.get().0.simulate_as(),
            Self::Langevin(langevin) => langevin.get().0.simulate(),
            Self::Flow(flow) => flow.get().0.simulate(),
        };
        work(options.apply(simulation.without_errors(), start.as_ref())?)
    }

    fn langevin(&self) -> Option<&itoflow::Langevin> {
        if let Self::Langevin(langevin) = self { Some(&langevin.get().0) } else { None }
    }

    fn place(&self, options: &Options, outline: &Outline) -> Place {
        let rows = outline.paths * outline.groups;
        let is_small = rows <= ONE_BLOCK && !outline.needs_pilot && options.threads.is_none();
        // Even a small run shares out a large model's tiles, a network or a file. From the calling thread that goes
        // to a global pool, which a forked child has lost.
        let is_serial = rows <= ONE_TILE && options.out.is_none() && !matches!(self, Self::Flow(_));
        if is_small && (is_serial || !process::is_forked()) { Place::ThisThread } else { Place::Pool(options.threads) }
    }
}

/// Arrays that NumPy has taken over without a copy.
#[derive(IntoPyObject)]
pub struct Paths {
    states: Py<PyAny>,
    observables: Py<PyAny>,
    status: Py<PyAny>,
}

impl Paths {
    pub fn new<T: Element>(py: Python, itoflow::Paths { states, observables, outcomes }: itoflow::Paths<T>) -> Self {
        let status: Vec<u8> = outcomes.into_iter().map(|outcome| outcome as u8).collect();
        Self {
            states: states.into_pyarray(py).into_any().unbind(),
            observables: observables.into_pyarray(py).into_any().unbind(),
            status: status.into_pyarray(py).into_any().unbind(),
        }
    }
}

#[pyfunction]
pub fn solve(py: Python, subject: Subject, options: Options) -> PyResult<(Report, Option<Paths>)> {
    with_dtype!(options, solve_as(py, &subject, &options))
}

fn solve_as<T: Real + Element>(py: Python, subject: &Subject, options: &Options) -> PyResult<(Report, Option<Paths>)> {
    let out = options.out.as_deref();
    let keeps_paths = !options.streams;
    let mut plot = Plot { density: subject.langevin().map(|langevin| langevin.density().clone()), ..Plot::default() };
    let (report, paths) = subject.with_simulation::<T, _>(options, |mut run| {
        if options.plots {
            run = plot.prepare(run).py()?;
        }
        let mut run = run.draft().py()?;
        let outline = run.outline();
        // Whoever keeps the paths may never look at the statistics, so Python asks for the rest when it needs them.
        if outline.is_cheap_to_repeat && (keeps_paths || out.is_some()) {
            run = run.summarise_at_most(MAX_TIMES);
        }
        watch(py, subject.place(options, &outline), |progress| {
            let run = run.progress(progress);
            match out {
                Some(path) => Ok((run.write(path)?, None)),
                None if keeps_paths => {
                    let itoflow::Solution { report, states, observables, outcomes, .. } = run.solve()?;
                    Ok((report, Some(itoflow::Paths { states, observables, outcomes })))
                }
                None => Ok((run.run()?, None)),
            }
        })
    })?;
    if let Some(langevin) = subject.langevin() {
        plot.mixing = detached(py, || langevin.mixing(&report))?;
    }
    Ok((Report { report, plot }, paths.map(|paths| Paths::new(py, paths))))
}

/// The report of a run, with the errors of its means.
#[pyfunction]
pub fn estimate_errors(py: Python, subject: Subject, options: Options, report: &Report) -> PyResult<Report> {
    fn estimate_as<T: Real + Element>(
        py: Python,
        subject: &Subject,
        options: &Options,
        report: &mut itoflow::Report,
    ) -> PyResult<()> {
        subject.with_simulation::<T, _>(options, |run| {
            watch(py, Place::Pool(options.threads), |progress| run.progress(progress).estimate_errors(report))
        })
    }
    let mut checked = report.clone();
    with_dtype!(options, estimate_as(py, &subject, &options, &mut checked.report))?;
    Ok(checked)
}

#[pyfunction]
pub fn converge(
    py: Python,
    subject: Subject,
    options: Options,
    methods: Vec<String>,
    levels: u32,
) -> PyResult<Document> {
    fn study<T: Real + Element>(
        py: Python,
        subject: &Subject,
        options: &Options,
        study: &ConvergenceStudy,
    ) -> PyResult<itoflow::Convergence> {
        subject.with_simulation::<T, _>(options, |run| {
            watch(py, Place::Pool(None), |progress| run.progress(progress).converge(study))
        })
    }
    let methods = methods.iter().map(|name| name.parse()).collect::<itoflow::Result<_>>().py()?;
    let found = with_dtype!(options, study(py, &subject, &options, &ConvergenceStudy { methods, levels }))?;
    let figure = convergence_figure(&found);
    let highlights = vec![Block::figure("Errors against cost", &figure).py()?];
    Document::new("Convergence", &found, highlights, convergence_blocks(&found), Some(figure))
}
