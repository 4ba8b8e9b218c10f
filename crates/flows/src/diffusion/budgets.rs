//! The audit of a model that has no teacher: what each sampler, grid and budget costs in accuracy.

use itoflow::{Result, readable, require};
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use super::denoiser::paired_error;
use super::{Denoiser, Sampler, Scheme, Spacing};

/// The reference's last doubling may move it by this much of the smallest error. It is of order 3, so its own error is
/// several times less again.
const SMALL: f64 = 0.25;
const PREVIEW: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct BudgetAudit {
    pub methods: Vec<Scheme>,
    pub grids: Vec<Spacing>,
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
        let (methods, grids) =
            (vec![Scheme::Ddim, Scheme::DpmSolver, Scheme::UniPc], vec![Spacing::Uniform, Spacing::Karras]);
        Self { methods, grids, nfe: vec![10, 20], samplers: Vec::new(), error: None, max_reference: 640 }
    }
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BudgetRow {
    pub name: String,
    pub nfe: u64,
    pub seconds: f64,
    /// The root mean square difference from the reference, number by number.
    pub error: f64,
    pub stderr: f64,
    pub sampler: Sampler,
    #[serde(skip)]
    pub preview: Array2<f64>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BudgetReport {
    pub settings: BudgetAudit,
    pub samples: usize,
    pub rows: Vec<BudgetRow>,
    pub reference_nfe: u64,
    /// How far the reference is from one with half its calls.
    pub reference_moved: f64,
    /// The position of the cheapest row that has the error asked for.
    pub cheapest: Option<usize>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub reference: Array2<f64>,
}

impl BudgetAudit {
    fn all_samplers(&self) -> Vec<Sampler> {
        let pairs = self.methods.iter().flat_map(|&method| self.grids.iter().map(move |grid| (method, grid)));
        let stock = pairs.flat_map(|(method, grid)| {
            self.nfe.iter().map(move |&nfe| Sampler::Stock { method, grid: grid.clone(), nfe })
        });
        stock.chain(self.samplers.iter().cloned()).collect()
    }

    /// The budgets of the reference runs, of which at least two are made.
    fn ladder(&self) -> Vec<u64> {
        let first = (2 * self.all_samplers().iter().map(Sampler::nfe).max().unwrap_or(1)).max(20);
        (0..20)
            .map(|k| first << k)
            .enumerate()
            .take_while(|&(k, nfe)| k < 2 || nfe <= self.max_reference)
            .map(|rung| rung.1)
            .collect()
    }

    /// The fewest and the most network calls for each sample.
    pub fn calls(&self) -> (u64, u64) {
        let (rows, ladder) = (self.all_samplers().iter().map(Sampler::nfe).sum::<u64>(), self.ladder());
        (rows + ladder[0] + ladder[1], rows + ladder.iter().sum::<u64>())
    }

    pub fn run(&self, model: Denoiser, noise: ArrayView2<f64>) -> Result<BudgetReport> {
        let samplers = self.all_samplers();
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
        model.progress.begin(self.calls().0 * noise.nrows() as u64);
        let timed = |sampler| {
            let began = std::time::Instant::now();
            Ok((model.sample(sampler, noise, 0)?, began.elapsed().as_secs_f64()))
        };
        let runs: Vec<_> = samplers.iter().map(timed).collect::<Result<_>>()?;
        let (mut reference, mut reference_nfe, mut moved, mut is_settled) =
            (Array2::zeros((0, 0)), 0, f64::INFINITY, false);
        for nfe in self.ladder() {
            let finer =
                model.sample(&Sampler::Stock { method: Scheme::UniPc, grid: Spacing::Karras, nfe }, noise, 0)?;
            moved = if reference_nfe > 0 { paired_error(reference.view(), finer.view()).0 } else { moved };
            (reference, reference_nfe) = (finer, nfe);
            is_settled = moved
                <= SMALL
                    * runs.iter().map(|run| paired_error(run.0.view(), reference.view()).0).fold(f64::MAX, f64::min);
            if is_settled || moved.is_nan() {
                break;
            }
        }
        let row = |(sampler, (samples, seconds)): (Sampler, (Array2<f64>, f64))| {
            let ((error, stderr), preview) = (
                paired_error(samples.view(), reference.view()),
                samples.slice(s![..samples.nrows().min(PREVIEW), ..]).to_owned(),
            );
            BudgetRow { name: sampler.to_string(), nfe: sampler.nfe(), seconds, error, stderr, sampler, preview }
        };
        let rows: Vec<BudgetRow> = samplers.into_iter().zip(runs).map(row).collect();
        let good = (0..rows.len()).filter(|&k| self.error.is_some_and(|wanted| rows[k].error <= wanted));
        let cheapest =
            good.min_by(|&a, &b| rows[a].nfe.cmp(&rows[b].nfe).then(rows[a].error.total_cmp(&rows[b].error)));
        let doubt = || {
            format!(
                "the reference would not settle: at {reference_nfe} calls it still moved by {}, so errors near that are unreliable",
                readable(moved, 2)
            )
        };
        let warnings = (!is_settled).then(doubt).into_iter().collect();
        Ok(BudgetReport {
            settings: self.clone(),
            samples: noise.nrows(),
            rows,
            reference_nfe,
            reference_moved: moved,
            cheapest,
            warnings,
            reference,
        })
    }
}
