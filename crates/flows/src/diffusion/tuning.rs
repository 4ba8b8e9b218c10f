//! Fits a sampler to one network and one budget, with no gradient through the network.
//!
//! Fine trajectories are made once. The grid is the one whose predictions best span the states that follow them,
//! which takes no further call. Then the sampler is run on that grid, and each step's weights are the least-squares fit
//! of the fine state to what this very sampler has seen so far, so every step also mends the errors before it.

use std::path::Path as FilePath;

use itoflow::{Error, Method, Result, require};
use nalgebra::{DMatrix, DVector};
use ndarray::{ArcArray2, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use super::denoiser::paired_error;
use super::{Denoiser, Level, Path, Sampler, Schedule, Scheme, Spacing, polish};

pub const SAMPLER_FORMAT_VERSION: u64 = 1;
const MAX_NFE: u64 = 50;
/// The most numbers in the fine trajectories.
const MAX_VALUES: usize = 1 << 29;
/// Samples of so few numbers come from a cheap model, which can afford a finer reference and a polish.
const SMALL_DIMENSION: usize = 8;

/// A sampler for one schedule, and how it did on noise that it was not fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    pub format_version: u64,
    pub schedule: Schedule,
    /// The best stock sampler, if fitting did not beat it.
    pub sampler: Sampler,
    /// The root mean square difference from the reference, number by number.
    pub error: f64,
    pub best_stock: Sampler,
    pub best_stock_error: f64,
    pub fitted_samples: usize,
    pub held_out_samples: usize,
}

impl Tuned {
    pub fn from_json(text: &str) -> Result<Self> {
        let foreign =
            |error| Error::input(format!("this is not a tuned sampler ({error})"), "give a file that `tune` wrote");
        let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(foreign)?;
        let version = json["format_version"].as_u64().unwrap_or(SAMPLER_FORMAT_VERSION);
        require!(
            version == SAMPLER_FORMAT_VERSION,
            "the format version is {version}, and this itoflow reads {SAMPLER_FORMAT_VERSION}",
            "upgrade itoflow"
        );
        serde_json::from_value(json).map_err(foreign)
    }

    pub fn read(path: &FilePath) -> Result<Self> {
        Self::from_json(&itoflow::files::read_text(path, 16 << 20)?).map_err(|error| error.about(path.display()))
    }

    /// The sampler, unless it was tuned for another schedule.
    pub fn sampler_for(&self, path: &Path) -> Result<&Sampler> {
        require!(
            self.schedule == *path.schedule(),
            "the sampler was tuned for another schedule",
            "tune one for this model"
        );
        Ok(&self.sampler)
    }
}

/// What tuning needs to know before it starts.
pub struct Tuning<'a> {
    budgets: &'a [u64],
    samples: usize,
    dimension: usize,
}

/// Fine trajectories: the states at each level and then the samples, and the data predicted at each level.
struct Fine {
    levels: Vec<Level>,
    states: Vec<ArcArray2<f64>>,
    /// Mean products of all of those, the states first.
    products: Array2<f64>,
}

fn flatten(arrays: &[ArcArray2<f64>]) -> Array2<f64> {
    let values: Vec<f64> = arrays.iter().flatten().copied().collect();
    Array2::from_shape_vec((arrays.len(), values.len() / arrays.len()), values).unwrap_or_default()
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
        (5 * self.budgets.iter().max().copied().unwrap_or(0) as usize).max(if self.is_cheap() { 400 } else { 100 })
    }

    fn held_out(&self) -> usize {
        self.samples.div_ceil(4)
    }

    fn rivals(&self, nfe: u64) -> Vec<Sampler> {
        let cheap = [Scheme::Ddim, Method::Heun.into(), Method::Midpoint.into(), Method::Rk4.into()]
            .into_iter()
            .filter(|_| self.is_cheap());
        let grids = |method| {
            [Spacing::Uniform, Spacing::LogSnr, Spacing::Karras].map(|grid| Sampler::Stock { method, grid, nfe })
        };
        [Scheme::DpmSolver, Scheme::UniPc].into_iter().chain(cheap).flat_map(grids).collect()
    }

    /// The network calls, counted sample by sample. A polish, for samples of a few numbers, adds many more.
    pub fn calls(&self) -> u64 {
        let each = |&nfe: &u64| nfe * (self.samples + self.rivals(nfe).len() * self.held_out()) as u64;
        (self.fine_steps() * self.samples) as u64 + self.budgets.iter().map(each).sum::<u64>()
    }

    pub fn run(&self, model: Denoiser, noise: ArrayView2<f64>) -> Result<Vec<Tuned>> {
        model.progress.begin(self.calls());
        let (unseen, seen) = noise.split_at(Axis(0), self.held_out());
        let fine = Fine::new(model, seen, self.fine_steps())?;
        let reference = Sampler::Stock { method: Scheme::UniPc, grid: Spacing::Karras, nfe: self.fine_steps() as u64 };
        let wanted = model.sample(&reference, unseen, 0)?;
        let best = |samplers: Vec<Sampler>| {
            let judge =
                |sampler| Ok((paired_error(model.sample(&sampler, unseen, 0)?.view(), wanted.view()).0, sampler));
            let judged: Vec<(f64, Sampler)> = samplers.into_iter().map(judge).collect::<Result<_>>()?;
            let finite = judged.into_iter().filter(|each| each.0.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0));
            finite.ok_or_else(|| {
                Error::input("the network's output is not finite", "check its schedule and what it predicts")
            })
        };
        let tune = |&nfe: &u64| {
            let (best_stock_error, best_stock) = best(self.rivals(nfe))?;
            let mut candidates = vec![fine.fit(model, &fine.grid(nfe as usize))?];
            if self.is_cheap() {
                candidates.push(polish::polish(model, &candidates[0], &reference)?);
            }
            let (error, sampler) = Some(best(candidates)?)
                .filter(|own| own.0 < best_stock_error)
                .unwrap_or((best_stock_error, best_stock.clone()));
            let (schedule, fitted_samples, held_out_samples) =
                (model.path.schedule().clone(), seen.nrows(), unseen.nrows());
            Ok(Tuned {
                format_version: SAMPLER_FORMAT_VERSION,
                schedule,
                sampler,
                error,
                best_stock,
                best_stock_error,
                fitted_samples,
                held_out_samples,
            })
        };
        self.budgets.iter().map(tune).collect()
    }
}

/// A tiny ridge keeps nearly equal predictions from getting huge weights of opposite sign.
fn cholesky(size: usize, product: impl Fn(usize, usize) -> f64) -> Option<nalgebra::Cholesky<f64, nalgebra::Dyn>> {
    DMatrix::from_fn(size, size, |i, j| {
        product(i, j) + if i == j { 1e-11 * (product(i, i) + product(size - 1, size - 1)) + 1e-200 } else { 0.0 }
    })
    .cholesky()
}

impl Fine {
    fn new(model: Denoiser, noise: ArrayView2<f64>, steps: usize) -> Result<Self> {
        let (levels, mut states, mut data) = (Spacing::Karras.levels(model.path, steps)?, Vec::new(), Vec::new());
        let end = model.with_run(|run| {
            run.multistep(
                Scheme::UniPc,
                &levels,
                run.start(levels[0], noise.to_shared())?,
                &|_| Ok(noise.to_shared()),
                |visit| {
                    states.push(visit.x.clone());
                    data.push(visit.data.clone());
                },
            )
        })?;
        states.push(end);
        let all = flatten(&[&states[..], &data].concat());
        Ok(Self { products: all.dot(&all.t()) / all.ncols() as f64, levels, states })
    }

    /// How far the state after each step lies from the span of the start and the predictions so far. Errors made in
    /// heavy noise grow the most, which dividing by α allows for.
    fn shortfall(&self, grid: &[usize]) -> f64 {
        let last = self.levels.len() - 1;
        let basis: Vec<usize> = [0].into_iter().chain(grid.iter().map(|level| last + 1 + level)).collect();
        let Some(factor) = cholesky(basis.len(), |i, j| self.products[[basis[i], basis[j]]]) else {
            return f64::INFINITY;
        };
        let miss = |(step, &next): (usize, &usize)| {
            let mut parts = DVector::from_fn(step + 2, |i, _| self.products[[basis[i], next]]);
            factor.l_dirty().view((0, 0), (step + 2, step + 2)).solve_lower_triangular_mut(&mut parts);
            (self.products[[next, next]] - parts.norm_squared()).max(0.0) / self.levels[next].alpha
        };
        grid[1..].iter().chain([&last]).enumerate().map(miss).sum()
    }

    /// Positions among the fine levels, found by sliding runs of them while that helps.
    fn grid(&self, nfe: usize) -> Vec<usize> {
        let last = self.levels.len() - 1;
        let mut grid: Vec<usize> = (0..nfe).map(|k| k * last * 9 / (10 * nfe)).collect();
        let (mut least, mut before) = (self.shortfall(&grid), f64::INFINITY);
        while least < before * (1.0 - 1e-4) {
            before = least;
            for (first, end, shift) in (1..nfe).flat_map(|first| {
                (first + 1..=nfe).flat_map(move |end| [-4, 4, -1, 1].map(|shift| (first, end, shift)))
            }) {
                let mut moved = grid.clone();
                moved[first..end].iter_mut().for_each(|level| *level = level.saturating_add_signed(shift));
                let shortfall = if moved.is_sorted_by(|a, b| a < b) && moved[nfe - 1] < last {
                    self.shortfall(&moved)
                } else {
                    f64::INFINITY
                };
                if shortfall < least {
                    (grid, least) = (moved, shortfall);
                }
            }
        }
        grid
    }

    fn fit(&self, model: Denoiser, grid: &[usize]) -> Result<Sampler> {
        let (mut x, mut weights) = (self.states[0].clone(), Vec::new());
        let mut basis = vec![x.clone()];
        for (&level, &next) in grid.iter().zip(grid[1..].iter().chain([&(self.levels.len() - 1)])) {
            basis.push(model.with_run(|run| run.data(self.levels[level], &x))?);
            let all = flatten(&[&basis[..], &self.states[next..=next]].concat());
            let products = all.dot(&all.t());
            let solved = cholesky(basis.len(), |i, j| products[[i, j]]).map(|factor| {
                factor.solve(&DVector::from_iterator(basis.len(), products.slice(s![-1, ..-1]).iter().copied()))
            });
            let row: Vec<f64> = solved.map_or_else(|| vec![f64::NAN; basis.len()], |row| row.iter().copied().collect());
            x = basis
                .iter()
                .zip(&row)
                .fold(Array2::zeros(x.dim()), |sum, (vector, &weight)| sum + vector * weight)
                .into_shared();
            weights.push(row);
        }
        Ok(Sampler::Fitted { times: grid.iter().map(|&level| self.levels[level].time).collect(), weights })
    }
}
