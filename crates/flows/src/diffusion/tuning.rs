//! Fits a sampler to one network and one budget, and keeps it if it beats the stock ones on noise that was held out.

use itoflow::{Error, Method, Result, require};
use ndarray::{Array2, ArrayView2, Axis};

use super::denoiser::{Denoiser, paired_error};
use super::fitting::Fine;
use super::polish::polish;
use super::sampler::{Sampler, Scheme};
use super::spacing::Spacing;
use super::tuned::{SAMPLER_FORMAT_VERSION, Tuned};

const MAX_NFE: u64 = 50;
/// The most numbers in the fine trajectories.
const MAX_VALUES: usize = 1 << 29;
/// Samples of so few numbers come from a cheap model, which can afford a finer reference and a polish.
const SMALL_DIMENSION: usize = 8;

/// What tuning needs to know before it starts.
pub struct Tuning<'a> {
    budgets: &'a [u64],
    samples: usize,
    dimension: usize,
}

/// Noise that no sampler is fitted to.
struct HeldOut<'a> {
    model: Denoiser<'a>,
    noise: ArrayView2<'a, f64>,
    /// The reference's samples from that noise.
    wanted: Array2<f64>,
}

/// A sampler and its held-out error.
#[derive(Clone)]
struct Judged {
    sampler: Sampler,
    error: f64,
}

impl HeldOut<'_> {
    fn best_of(&self, samplers: Vec<Sampler>) -> Result<Judged> {
        let mut finite = Vec::new();
        for sampler in samplers {
            let samples = self.model.sample(&sampler, self.noise, 0)?;
            let error = paired_error(samples.view(), self.wanted.view());
            if error.is_finite() {
                finite.push(Judged { sampler, error });
            }
        }
        let best = finite.into_iter().min_by(|a, b| a.error.total_cmp(&b.error));
        best.ok_or_else(|| {
            Error::input("the network's output is not finite", "check its schedule and what it predicts")
        })
    }
}

impl<'a> Tuning<'a> {
    /// For noise of this shape, and a sampler for each budget.
    pub fn new(budgets: &'a [u64], (samples, dimension): (usize, usize)) -> Result<Self> {
        let tuning = Self { budgets, samples, dimension };
        require!(
            !budgets.is_empty() && budgets.iter().all(|nfe| (1..=MAX_NFE).contains(nfe)),
            "a sampler can be tuned for 1 to {MAX_NFE} calls",
            "give such a budget"
        );
        require!(
            samples >= 2 && samples * dimension >= 200,
            "there is too little noise to fit to and to hold out",
            "give at least 2 samples and 200 numbers in all"
        );
        require!(
            4 * tuning.fine_steps() * samples * dimension <= MAX_VALUES,
            "the fine trajectories would hold more than the limit of {MAX_VALUES} values",
            "give fewer samples"
        );
        Ok(tuning)
    }

    fn is_cheap(&self) -> bool {
        self.dimension <= SMALL_DIMENSION
    }

    fn fine_steps(&self) -> usize {
        let largest = self.budgets.iter().max().copied().unwrap_or(0) as usize;
        let fewest = if self.is_cheap() { 400 } else { 100 };
        (5 * largest).max(fewest)
    }

    fn held_out(&self) -> usize {
        self.samples.div_ceil(4)
    }

    fn rivals(&self, nfe: u64) -> Vec<Sampler> {
        let mut methods = vec![Scheme::DpmSolver, Scheme::UniPc];
        if self.is_cheap() {
            methods.extend([Scheme::Ddim, Method::Heun.into(), Method::Midpoint.into(), Method::Rk4.into()]);
        }
        let grids = [Spacing::Uniform, Spacing::LogSnr, Spacing::Karras];
        methods.into_iter().flat_map(|method| grids.clone().map(|grid| Sampler::Stock { method, grid, nfe })).collect()
    }

    /// The network calls, counted sample by sample. A polish, for samples of a few numbers, adds many more.
    pub fn calls(&self) -> u64 {
        let each = |&nfe: &u64| nfe * (self.samples + self.rivals(nfe).len() * self.held_out()) as u64;
        (self.fine_steps() * self.samples) as u64 + self.budgets.iter().map(each).sum::<u64>()
    }

    /// A sampler for each budget, from standard normal noise of the shape that was announced.
    pub fn run(&self, model: Denoiser, noise: ArrayView2<f64>) -> Result<Vec<Tuned>> {
        model.progress.begin(self.calls());
        let (unseen, seen) = noise.split_at(Axis(0), self.held_out());
        let fine = Fine::new(model, seen, self.fine_steps())?;
        let reference = Sampler::reference(self.fine_steps() as u64);
        let held_out = HeldOut { model, noise: unseen.view(), wanted: model.sample(&reference, unseen, 0)? };

        let mut tuned = Vec::new();
        for &nfe in self.budgets {
            let stock = held_out.best_of(self.rivals(nfe))?;
            let mut candidates = vec![fine.fit(model, nfe as usize)?];
            if self.is_cheap() {
                candidates.push(polish(model, &candidates[0], &reference)?);
            }
            let fitted = held_out.best_of(candidates)?;
            let best = if fitted.error < stock.error { fitted } else { stock.clone() };
            tuned.push(Tuned {
                format_version: SAMPLER_FORMAT_VERSION,
                schedule: model.path.schedule().clone(),
                sampler: best.sampler,
                error: best.error,
                best_stock: stock.sampler,
                best_stock_error: stock.error,
                fitted_samples: seen.nrows(),
                held_out_samples: unseen.nrows(),
            });
        }
        Ok(tuned)
    }
}
