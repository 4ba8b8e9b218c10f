//! The errors of an ensemble's means. Some paths are solved as the run solved them and again on better steps, with the
//! same noise, so that their difference shows the bias through far less noise than either has.

use std::cell::LazyCell;
use std::ops::Range;

use ndarray::{Array3, ArrayView1, s};
use rayon::prelude::*;

use super::anchors::Anchors;
use super::budget::{self, Sample};
use super::reference::Coarsening;
use super::sampling::{self, Sampled, student};
use super::{Finished, GroupErrors, Parts, Repeater, batches, reference, rows_of};
use crate::accuracy::difference::MeanChange;
use crate::base::statistics::Margin;
use crate::base::threads;
use crate::ensemble::group::Margins;
use crate::plan::Plan;
use crate::{Doubt, ErrorSource, Result, Summary};

/// The bias is at most so many times the change that better steps make.
const BIAS_PER_CHANGE: f64 = 2.0;
/// The same for the noise in that change. It is less, since noise inflates the change as well.
const BIAS_PER_NOISE: f64 = 1.5;
/// A pilot bounds the bias as at weak order 1. At a lower order it is up to about so many times more.
const PILOT_BIAS: f64 = 1.5;
/// It says nothing of a quantity that fewer of its paths have.
const FEWEST_PILOT_VALUES: f64 = 60.0;
/// If a larger share of the paths failed, nothing is said of an unbounded quantity.
const MOST_FAILURES: f64 = 0.01;
/// Fewer values than this are compared sooner than threads are woken.
const PARALLEL_VALUES: usize = 1 << 18;

pub(super) fn estimate(
    run: &Finished,
    anchors: &Anchors,
    wanted: &[usize],
    repeater: &mut impl Repeater,
) -> Result<Vec<GroupErrors>> {
    let sample = match repeater.is_divisible() {
        true => Sample::new(run, anchors),
        false => Sample { paths: run.plan.paths(), excess: 1.0 },
    };
    let mut errors = Vec::new();
    let mut wanted = wanted.to_vec();
    // Longer steps have more bias. If even theirs does not matter, that settles a run of few and long paths cheaply.
    if sample.excess >= 2.0
        && run.natures.is_any_random()
        && reference::is_autonomous(run.plan)
        && let Some(coarser) = Coarsening::new(run.plan, anchors, sample.excess as u64)
    {
        let probe = coarser.probe(run.plan, anchors, sample.paths)?;
        let found = Pair::new(run, anchors, probe)?.estimate(&wanted, repeater)?;
        let (settled, open) = found.into_iter().partition(|errors| is_only_sampling(&errors.margins));
        errors = settled;
        wanted = open.iter().map(|errors: &GroupErrors| errors.group).collect();
    }
    if !wanted.is_empty() {
        errors.extend(Pair::new(run, anchors, anchors.probe(run.plan, sample.paths)?)?.estimate(&wanted, repeater)?);
    }
    Ok(errors)
}

/// Whether shorter steps could improve none of these errors by much.
fn is_only_sampling(margins: &Margins) -> bool {
    margins.all().iter().all(|margin| match margin {
        Margin::Within { source, .. } => matches!(source, ErrorSource::Sampling | ErrorSource::Rounding),
        Margin::Withheld(doubt) => matches!(doubt, Doubt::TooFewPaths | Doubt::UnseenEvent),
        Margin::NotEstimated => true,
    })
}

/// Two plans for the same paths.
struct Pair<'a> {
    run: &'a Finished<'a>,
    anchors: &'a Anchors,
    coarse: Plan<'a>,
    fine: Plan<'a>,
}

/// What a pair found of one quantity at one of its saves.
#[derive(Clone)]
struct Evidence {
    change: MeanChange,
    /// Of the first coarse values that were held at once. It has quantiles only if its tails are suspect.
    sample: Summary,
}

impl Evidence {
    fn new(coarse: ArrayView1<f64>, fine: ArrayView1<f64>) -> Self {
        let mut coarse = coarse.to_vec();
        let change = MeanChange::new(&coarse, &fine.to_vec());
        let moments = change.coarse();
        Self { change, sample: if sampling::is_suspect(&moments) { Summary::of(&mut coarse) } else { moments } }
    }
}

impl<'a> Pair<'a> {
    fn new(run: &'a Finished<'a>, anchors: &'a Anchors, mut probe: Plan<'a>) -> Result<Self> {
        if budget::is_for_device(run) {
            probe.machine.device = run.plan.machine.device;
        }
        let coarse = probe.following_finer(reference::parts(&probe))?;
        Ok(Self { run, anchors, coarse, fine: reference::better(&probe, run.steps)? })
    }

    fn estimate(&self, wanted: &[usize], repeater: &mut impl Repeater) -> Result<Vec<GroupErrors>> {
        let paths = self.coarse.paths();
        let most_rows = if repeater.is_divisible() { budget::most_rows(self.anchors) } else { paths };
        let mut errors = Vec::new();
        for batch in batches(wanted, paths, most_rows) {
            // Several groups are always held at once. A single one may have to come in pieces.
            let rows = rows_of(batch, paths);
            let mut found: Vec<Evidence> = Vec::new();
            for first in rows.clone().step_by(most_rows as usize) {
                let piece = first..rows.end.min(first + most_rows);
                let more = self.compare(batch, piece.clone(), repeater.pair([&self.coarse, &self.fine], piece)?)?;
                if found.is_empty() {
                    found = more;
                } else {
                    found.iter_mut().zip(more).for_each(|(all, more)| all.change = all.change.merge(more.change));
                }
            }
            for (&group, evidence) in batch.iter().zip(found.chunks(found.len() / batch.len())) {
                errors.push(GroupErrors { group, margins: self.margins(group, evidence) });
            }
        }
        Ok(errors)
    }

    /// By group, save and quantity.
    fn compare(&self, batch: &[usize], rows: Range<u64>, [coarse, fine]: [Array3<f64>; 2]) -> Result<Vec<Evidence>> {
        let (saves, _, quantities) = coarse.dim();
        let evidence = |cell: usize| {
            let own = rows_of(&batch[cell / (saves * quantities)..][..1], self.coarse.paths());
            let first = (own.start.max(rows.start) - rows.start) as usize;
            let end = (own.end.min(rows.end) - rows.start) as usize;
            let place = s![cell / quantities % saves, first..end, cell % quantities];
            Evidence::new(coarse.slice(place), fine.slice(place))
        };
        let cells = 0..batch.len() * saves * quantities;
        if coarse.len() < PARALLEL_VALUES {
            return Ok(cells.map(evidence).collect());
        }
        threads::install(self.coarse.machine.threads, || Ok(cells.into_par_iter().map(evidence).collect()))
    }

    /// `evidence` is by save and then by quantity.
    fn margins(&self, group: usize, evidence: &[Evidence]) -> Margins {
        let natures = &self.run.natures;
        let widths = LazyCell::new(|| natures.widths(group));
        let mut margins = Vec::new();
        for (position, save) in self.run.plan.summarised().enumerate() {
            let summaries = self.run.groups[group].at(position);
            let has_spread = summaries[..natures.states].iter().any(|state| state.min < state.max);
            for (quantity, summary) in summaries.iter().enumerate() {
                let at = |save: usize| &evidence[save * natures.len() + quantity];
                let near = self.anchors.around(position).map(|anchor| at(self.anchors.probe_saves[anchor]));
                let cell = Cell {
                    pair: self,
                    group,
                    quantity,
                    save,
                    summary,
                    has_spread,
                    start: at(0),
                    near: near.collect(),
                    known_width: &|| widths[quantity],
                };
                margins.push(cell.margin().unwrap_or_else(Margin::Withheld));
            }
        }
        Margins::new(1, margins)
    }
}

/// What better steps do to a mean.
struct Change {
    size: f64,
    /// The half-width of its own interval.
    noise: f64,
}

/// One quantity of one group at one time.
struct Cell<'a> {
    pair: &'a Pair<'a>,
    group: usize,
    quantity: usize,
    save: usize,
    summary: &'a Summary,
    /// Whether any state differs from path to path at this time.
    has_spread: bool,
    start: &'a Evidence,
    /// At this time, or at the anchors around it.
    near: Vec<&'a Evidence>,
    known_width: &'a dyn Fn() -> Option<f64>,
}

impl Cell<'_> {
    fn margin(&self) -> Result<Margin, Doubt> {
        let Summary { count, mean, stderr, .. } = *self.summary;
        if count == 0 {
            return Ok(Margin::NotEstimated);
        }
        let size = mean.abs() + stderr * (count as f64).sqrt();
        let mut parts = Parts {
            failures: self.failures()?,
            sampling: self.sampling()?,
            rounding: self.pair.run.rounding(size, self.save),
            ..Parts::default()
        };
        for evidence in &self.near {
            let Change { size, noise } = self.change(&evidence.change)?;
            parts.steps = parts.steps.max(BIAS_PER_CHANGE * size);
            parts.unresolved = parts.unresolved.max(BIAS_PER_NOISE * noise);
        }
        let mut parts = self.helped_by_pilot(parts);
        if !self.is_at_start() {
            parts.steps += reference::resolution(&self.pair.fine) * size;
        }
        Ok(parts.margin())
    }

    fn is_at_start(&self) -> bool {
        self.pair.run.plan.timeline.save_step(self.save) == 0
    }

    fn is_random(&self) -> bool {
        let natures = &self.pair.run.natures;
        let nature = natures.get(self.quantity);
        if self.is_at_start() {
            return nature.is_random_at_start;
        }
        // Noise that has moved no state at all has no strength, unless paths have stopped in one place.
        nature.is_random && (self.has_spread || self.summary.count < 2 || natures.can_stop())
    }

    /// The width of an interval that holds every path, if one is known.
    fn width(&self) -> Option<f64> {
        (self.known_width)().or_else(|| self.width_at_barrier())
    }

    /// If nearly all paths have stopped at one value, the rest are taken to be about as far from it as the start is.
    fn width_at_barrier(&self) -> Option<f64> {
        let [_, low, _, median, _, high, _] = self.summary.quantiles;
        let travel = (median - self.start.sample.mean).abs();
        let is_pinned = self.pair.run.natures.can_stop() && high - low < 1e-4 * travel + self.summary.quantile_error;
        is_pinned.then(|| (2.0 * travel).max(self.summary.max - self.summary.min))
    }

    fn sampling(&self) -> Result<f64, Doubt> {
        if !self.is_random() {
            return Ok(0.0);
        }
        let larger = match self.near[..] {
            [evidence] if evidence.sample.count >= 2 * self.summary.count => Some(&evidence.sample),
            _ => None,
        };
        let is_switched = self.pair.run.natures.get(self.quantity).is_switched;
        let half_width = Sampled { run: self.summary, larger, is_switched }.half_width(|| self.width())?;
        // Values at a barrier differ by rounding, which must not pass for their spread.
        let unseen = self.width_at_barrier().map_or(0.0, |width| sampling::UNSEEN * width / self.summary.count as f64);
        Ok(half_width.max(unseen))
    }

    /// The paths that were left out could have had any value.
    fn failures(&self) -> Result<f64, Doubt> {
        let run = self.pair.run;
        let count = self.summary.count as f64;
        let share = if run.natures.is_stop_time(self.quantity) {
            let failed = run.groups[self.group].failed as f64;
            failed / (failed + count)
        } else {
            let on_better_steps = self.near.iter().map(|evidence| evidence.change.share_lost());
            on_better_steps.fold(1.0 - count / run.plan.paths() as f64, f64::max)
        };
        if share == 0.0 {
            return Ok(0.0);
        }
        let plausible = (share <= MOST_FAILURES).then_some(2.0 * (self.summary.max - self.summary.min));
        Ok(share * (self.known_width)().or(plausible).ok_or(Doubt::FailedPaths)?)
    }

    fn change(&self, change: &MeanChange) -> Result<Change, Doubt> {
        let run = self.pair.run;
        let range = self.summary.max - self.summary.min;
        let Some(estimate) = change.estimate() else {
            // None of these paths has a value, as when few stop.
            let width = self.width().filter(|_| self.pair.coarse.paths() < run.plan.paths() || self.is_random());
            return Ok(Change { size: 0.0, noise: if range > 0.0 { range } else { width.ok_or(Doubt::Parted)? } });
        };
        let probed = change.coarse();
        let is_whole = self.pair.coarse.paths() == run.plan.paths() && !self.is_random();
        if is_whole || self.is_at_start() {
            // Only chaos makes this change a matter of chance.
            return Ok(Change { size: estimate.value.abs(), noise: estimate.margin() });
        }
        // A sample that is narrower than the run has missed the paths whose changes are largest.
        let narrowness = if probed.var > 0.0 { (self.summary.var / probed.var).sqrt().max(1.0) } else { 1.0 };
        let may_hide_a_flip = run.natures.get(self.quantity).can_jump || probed.var == 0.0;
        let flip = if may_hide_a_flip { range / probed.count as f64 } else { 0.0 };
        let noise = student(probed.count) * libm::hypot(narrowness * estimate.stderr, flip);
        Ok(Change { size: estimate.value.abs(), noise })
    }

    /// A pilot has bounded the bias already, on more paths and on coarser grids, where it shows more clearly. That
    /// bound stands unless this sample contradicts it.
    fn helped_by_pilot(&self, parts: Parts) -> Parts {
        let run = self.pair.run;
        let Some(choice) = run.choice else { return parts };
        let share = self.summary.count as f64 / run.plan.paths() as f64;
        let was_judged = choice.pilot_paths as f64 * share >= FEWEST_PILOT_VALUES;
        // No statistic had a larger bias than the one that it names, in units of its own standard error.
        let bound = PILOT_BIAS * choice.bias / choice.allowed * self.summary.stderr;
        let helped = Parts { steps: bound, unresolved: 0.0, ..parts };
        let is_contradicted = parts.steps - 2.0 * parts.unresolved > bound;
        let is_telling = was_judged && self.is_random() && bound > 0.0 && !sampling::is_suspect(self.summary);
        if is_telling && !is_contradicted && helped.total() < parts.total() { helped } else { parts }
    }
}
