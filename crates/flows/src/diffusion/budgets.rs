//! The audit of a model that has no teacher: what each sampler, grid and budget costs in accuracy.

use std::ops::RangeInclusive;
use std::time::Instant;

use itoflow::support::readable;
use itoflow::{Result, require};
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use super::denoiser::{Denoiser, paired_error, paired_stderr};
use super::path::Path;
use super::sampler::{Sampler, Scheme};
use super::spacing::Spacing;

/// The reference's last doubling may move it by this much of the smallest error. It is of order 3, so its own error is
/// several times less again.
const SMALL: f64 = 0.25;
/// So many of each row's samples are kept, to be shown.
const PREVIEW: usize = 8;

/// The samplers to compare on one network.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct BudgetAudit {
    /// Each is run on each grid.
    pub methods: Vec<Scheme>,
    /// A named grid is run at each budget, and a given one at its own.
    pub grids: Vec<Spacing>,
    /// Budgets of network calls for each sample.
    pub nfe: Vec<u64>,
    /// More samplers to compare, such as tuned ones.
    pub samplers: Vec<Sampler>,
    /// The error that would be good enough.
    pub error: Option<f64>,
    /// The most calls of one reference run.
    pub max_reference: u64,
}

impl Default for BudgetAudit {
    fn default() -> Self {
        Self {
            methods: vec![Scheme::Ddim, Scheme::DpmSolver, Scheme::UniPc],
            grids: vec![Spacing::Uniform, Spacing::Karras],
            nfe: vec![10, 20],
            samplers: Vec::new(),
            error: None,
            max_reference: 640,
        }
    }
}

/// How one sampler did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BudgetRow {
    /// The method, and the grid unless it is uniform.
    pub name: String,
    /// Network calls for each sample.
    pub nfe: u64,
    /// For all the samples.
    pub seconds: f64,
    /// The root mean square difference from the reference, number by number.
    pub error: f64,
    /// Of the error, over the samples. It is NaN if they cannot tell it.
    pub stderr: f64,
    /// What to run to get this error.
    pub sampler: Sampler,
    /// The first few samples.
    #[serde(skip)]
    pub preview: Array2<f64>,
}

/// What a [`BudgetAudit`] finds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BudgetReport {
    /// With the defaults filled in.
    pub settings: BudgetAudit,
    /// The number of rows of noise.
    pub samples: usize,
    /// For each method, grid and budget, and then for each further sampler.
    pub rows: Vec<BudgetRow>,
    /// The calls of the finest reference run.
    pub reference_nfe: u64,
    /// How far the reference is from one with half its calls.
    pub reference_moved: f64,
    /// The position of the cheapest row that has the error asked for.
    pub cheapest: Option<usize>,
    /// Reasons to doubt the errors.
    pub warnings: Vec<String>,
    /// The samples that the errors are measured from.
    #[serde(skip)]
    pub reference: Array2<f64>,
}

/// One sampler's samples.
struct Trial {
    sampler: Sampler,
    samples: Array2<f64>,
    seconds: f64,
}

impl Trial {
    fn run(model: Denoiser, sampler: Sampler, noise: ArrayView2<f64>) -> Result<Self> {
        let began = Instant::now();
        let samples = model.sample(&sampler, noise, 0)?;
        Ok(Self { sampler, samples, seconds: began.elapsed().as_secs_f64() })
    }

    fn into_row(self, reference: ArrayView2<f64>) -> BudgetRow {
        let shown = self.samples.nrows().min(PREVIEW);
        BudgetRow {
            name: self.sampler.to_string(),
            nfe: self.sampler.nfe(),
            seconds: self.seconds,
            error: paired_error(self.samples.view(), reference),
            stderr: paired_stderr(self.samples.view(), reference).unwrap_or(f64::NAN),
            preview: self.samples.slice(s![..shown, ..]).to_owned(),
            sampler: self.sampler,
        }
    }
}

/// The finest samples that were made.
struct Reference {
    samples: Array2<f64>,
    nfe: u64,
    /// From the samples with half the calls.
    moved: f64,
    is_settled: bool,
}

impl Reference {
    /// Climbs a ladder of at least two budgets until the samples move little beside the trials' errors.
    fn settle(model: Denoiser, noise: ArrayView2<f64>, ladder: &[u64], trials: &[Trial]) -> Result<Self> {
        let sample = |nfe| model.sample(&Sampler::reference(nfe), noise, 0);
        let mut reference =
            Self { samples: sample(ladder[0])?, nfe: ladder[0], moved: f64::INFINITY, is_settled: false };
        for &nfe in &ladder[1..] {
            let samples = sample(nfe)?;
            let moved = paired_error(reference.samples.view(), samples.view());
            let errors = trials.iter().map(|trial| paired_error(trial.samples.view(), samples.view()));
            let is_settled = moved <= SMALL * errors.fold(f64::MAX, f64::min);
            reference = Self { samples, nfe, moved, is_settled };
            if is_settled || moved.is_nan() {
                break;
            }
        }
        Ok(reference)
    }

    fn doubt(&self) -> Option<String> {
        let nfe = self.nfe;
        let moved = readable(self.moved, 2);
        (!self.is_settled).then(|| {
            format!("the reference would not settle: at {nfe} calls it still moved by {moved}, so errors near that are unreliable")
        })
    }
}

impl BudgetAudit {
    fn all_samplers(&self, path: &Path) -> Vec<Sampler> {
        let mut all = Vec::new();
        for &method in &self.methods {
            for grid in &self.grids {
                all.extend(Sampler::for_budgets(path, method, grid, &self.nfe));
            }
        }
        all.extend(self.samplers.iter().cloned());
        all
    }

    /// The budgets of the reference runs, of which at least two are made.
    fn ladder(&self, samplers: &[Sampler]) -> Vec<u64> {
        let largest = samplers.iter().map(Sampler::nfe).max().unwrap_or(1);
        let first = (2 * largest).max(20);
        let further = (2..20).map(|doublings| first << doublings).take_while(|&nfe| nfe <= self.max_reference);
        [first, 2 * first].into_iter().chain(further).collect()
    }

    /// The network calls for each sample, which depend on how soon the reference settles.
    pub fn calls(&self, path: &Path) -> RangeInclusive<u64> {
        let samplers = self.all_samplers(path);
        let trials: u64 = samplers.iter().map(Sampler::nfe).sum();
        let ladder = self.ladder(&samplers);
        trials + ladder[0] + ladder[1]..=trials + ladder.iter().sum::<u64>()
    }

    /// The position of the row with the fewest calls, and then the least error, among those that are good enough.
    fn cheapest(&self, rows: &[BudgetRow]) -> Option<usize> {
        let wanted = self.error?;
        let good = (0..rows.len()).filter(|&k| rows[k].error <= wanted);
        good.min_by(|&a, &b| rows[a].nfe.cmp(&rows[b].nfe).then(rows[a].error.total_cmp(&rows[b].error)))
    }

    /// Runs every sampler from the same standard normal noise, which has one sample in each row.
    pub fn run(&self, model: Denoiser, noise: ArrayView2<f64>) -> Result<BudgetReport> {
        let samplers = self.all_samplers(model.path);
        require!(
            !samplers.is_empty() && !noise.is_empty(),
            "the audit has nothing to run",
            "give some noise and at least one sampler"
        );
        require!(
            !samplers.iter().any(Sampler::is_stochastic),
            "a stochastic sampler does not follow the flow, so it has no paired error",
            "judge it on its distribution, by auditing against a target"
        );
        samplers.iter().try_for_each(|sampler| sampler.check(model.path))?;
        model.progress.begin(self.calls(model.path).start() * noise.nrows() as u64);

        let ladder = self.ladder(&samplers);
        let trials: Vec<Trial> =
            samplers.into_iter().map(|sampler| Trial::run(model, sampler, noise)).collect::<Result<_>>()?;
        let reference = Reference::settle(model, noise, &ladder, &trials)?;
        let rows: Vec<BudgetRow> = trials.into_iter().map(|trial| trial.into_row(reference.samples.view())).collect();
        Ok(BudgetReport {
            settings: self.clone(),
            samples: noise.nrows(),
            cheapest: self.cheapest(&rows),
            rows,
            reference_nfe: reference.nfe,
            reference_moved: reference.moved,
            warnings: reference.doubt().into_iter().collect(),
            reference: reference.samples,
        })
    }
}
