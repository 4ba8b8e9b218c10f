//! Whether Langevin paths have reached their target, judged from where they were halfway and at the end.

use ndarray::{Array1, ArrayView1, ArrayView2, ArrayView3, Axis, s};
use rayon::prelude::*;

use crate::{Error, Mixture, Report, Result, Summary, readable};

pub(super) const GLIMPSE: &str = "mixing";
/// With fewer paths nothing can be told from noise.
const FEWEST_PATHS: usize = 100;
/// So many standard errors make a difference real.
const REAL: f64 = 5.0;
/// A correlation over half the run that leaves about 1% over the whole of it.
const FORGOTTEN: f64 = 0.1;

/// The verdict on whether the paths of one group have reached the target.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Mixing {
    /// No test can see a mode that no path has found, unless the target is a mixture.
    pub mixed: bool,
    /// How many paths were judged: the first ones that stayed finite.
    pub paths: usize,
    /// Empty unless the target is a mixture.
    pub modes: Vec<ModeShare>,
    /// The largest correlation of a coordinate between halfway and the end, or NaN if the paths are too few to tell.
    pub memory: f64,
    /// Why the chain cannot be said to have mixed.
    pub reasons: Vec<String>,
    /// Set if the chain has mixed but to moments that are not the target's.
    pub bias: Option<String>,
}

/// How many of the paths ended in one component of a mixture.
#[derive(Clone, Debug, serde::Serialize)]
pub struct ModeShare {
    /// Where the mode is.
    pub mean: Vec<f64>,
    /// The share that it should have.
    pub weight: f64,
    /// The mean chance that a path belongs to this mode. For exact samples it equals the weight even if modes overlap.
    pub share: f64,
    /// Of that share, at most, among exact samples.
    pub stderr: f64,
}

/// `mixture` is the target, if that is one.
pub(super) fn of_each_group(report: &Report, mixture: Option<&Mixture>) -> Result<Vec<Mixing>> {
    let missing = || Error::input("this report is not of a Langevin run", "start the run with `Langevin::simulate`");
    let glimpse = report.glimpse(GLIMPSE).ok_or_else(missing)?;
    let last = glimpse.times.len() - 1;
    let middle = glimpse.nearest(glimpse.times[0].midpoint(glimpse.times[last])).min(last - 1);
    let judge_group = |values: ArrayView3<f64>| {
        let halfway = values.index_axis(Axis(0), middle);
        let end = values.index_axis(Axis(0), last);
        if report.failed == 0 {
            return judge(&report.names, mixture, halfway, end);
        }
        let finite: Vec<usize> = (0..end.nrows()).filter(|&k| end.row(k).iter().all(|x| x.is_finite())).collect();
        judge(&report.names, mixture, halfway.select(Axis(0), &finite).view(), end.select(Axis(0), &finite).view())
    };
    (0..glimpse.groups.len()).map(|group| judge_group(glimpse.values.index_axis(Axis(0), group))).collect()
}

fn judge(
    names: &[String],
    mixture: Option<&Mixture>,
    halfway: ArrayView2<f64>,
    end: ArrayView2<f64>,
) -> Result<Mixing> {
    let paths = end.nrows();
    let modes = mixture.map_or(Ok(Vec::new()), |mixture| shares(mixture, end))?;
    if paths < FEWEST_PATHS {
        let reasons = vec![format!("{paths} finite paths are too few to tell; run at least {FEWEST_PATHS}")];
        return Ok(Mixing { mixed: false, paths, modes, memory: f64::NAN, reasons, bias: None });
    }
    let noise = REAL / (paths as f64).sqrt();
    let mut reasons: Vec<String> = wrong_share(&modes, paths).into_iter().collect();

    let pairs = halfway.columns().into_iter().zip(end.columns());
    let changes: Vec<Change> = pairs.map(|(before, after)| Change::between(before, after)).collect();
    let worst = (0..changes.len()).max_by(|&a, &b| changes[a].correlation.total_cmp(&changes[b].correlation));
    let worst = worst.unwrap_or(0);
    let memory = changes[worst].correlation;
    if memory > FORGOTTEN + noise {
        reasons.push(format!("paths remember where they were halfway ({} has correlation {memory:.2})", names[worst]));
    } else if let Some(k) = changes.iter().position(|change| change.is_moving(noise)) {
        reasons.push(format!("the law of {} was still changing in the second half of the run", names[k]));
    }

    let mixed = reasons.is_empty();
    let bias = mixture.filter(|_| mixed).and_then(|mixture| wrong_variance(names, mixture, &changes, noise));
    Ok(Mixing { mixed, paths, modes, memory, reasons, bias })
}

/// Describes the mode whose share is furthest from its weight, if that is beyond chance.
fn wrong_share(modes: &[ModeShare], paths: usize) -> Option<String> {
    // The second term allows for the skew of a small count.
    let excess = |mode: &ModeShare| (mode.share - mode.weight).abs() / (REAL * mode.stderr + 6.0 / paths as f64);
    let (number, mode) = (1..).zip(modes).max_by(|(_, a), (_, b)| excess(a).total_cmp(&excess(b)))?;
    let [share, weight] = [mode.share, mode.weight].map(|value| readable(value, 3));
    (excess(mode) > 1.0).then(|| format!("mode {number} holds a share of {share} and its weight is {weight}"))
}

/// Describes the first coordinate whose variance differs from the target's beyond chance.
fn wrong_variance(names: &[String], mixture: &Mixture, changes: &[Change], noise: f64) -> Option<String> {
    let exact = mixture.variances();
    let is_off = |&k: &usize| (changes[k].after.var / exact[k] - 1.0).abs() > noise * changes[k].var_noise();
    let k = (0..changes.len()).find(is_off)?;
    let [got, right] = [changes[k].after.var, exact[k]].map(|value| readable(value, 4));
    Some(format!("{} settled at a variance of {got} and the target's is {right}; take more steps", names[k]))
}

/// One coordinate, halfway and at the end.
struct Change {
    before: Summary,
    after: Summary,
    correlation: f64,
}

impl Change {
    fn between(first: ArrayView1<f64>, second: ArrayView1<f64>) -> Self {
        let [before, after] = [first, second].map(|values| Summary::moments_of(&values.to_vec()));
        let products: f64 = first.iter().zip(second).map(|(a, b)| (a - before.mean) * (b - after.mean)).sum();
        let scale = (first.len() - 1) as f64 * before.var.sqrt() * after.var.sqrt();
        Self { before, after, correlation: if scale > 0.0 { (products / scale).abs() } else { 0.0 } }
    }

    /// The relative standard error of the variance, times the root of the number of paths.
    fn var_noise(&self) -> f64 {
        (self.after.kurtosis - 1.0).sqrt()
    }

    fn is_moving(&self, noise: f64) -> bool {
        let shift = (self.after.mean - self.before.mean).abs() / self.after.var.sqrt();
        let growth = (self.before.var / self.after.var - 1.0).abs();
        !(shift <= FORGOTTEN + 1.5 * noise && growth <= FORGOTTEN + 1.5 * noise * self.var_noise())
    }
}

fn shares(mixture: &Mixture, points: ArrayView2<f64>) -> Result<Vec<ModeShare>> {
    const CHUNK: usize = 2048;
    let paths = points.nrows();
    let sums = (0..paths)
        .into_par_iter()
        .step_by(CHUNK)
        .map(|first| Ok(mixture.membership(points.slice(s![first..paths.min(first + CHUNK), ..]))?.counts));
    let sums: Vec<Array1<f64>> = sums.collect::<Result<_>>()?;
    let mode = |(k, &weight): (usize, &f64)| ModeShare {
        mean: mixture.components()[k].mean.to_vec(),
        weight,
        share: sums.iter().map(|sum| sum[k]).sum::<f64>() / paths as f64,
        stderr: (weight * (1.0 - weight) / paths as f64).sqrt(),
    };
    Ok(mixture.weights().iter().enumerate().map(mode).collect())
}
