//! The global error of one path that has nothing random in it, from solving it again.

use ndarray::{Array2, ArrayView2, Axis, Zip, s};

use super::anchors::Anchors;
use super::reference::Coarsening;
use super::{Finished, GroupErrors, Parts, Repeater, batches, budget, reference, rows_of};
use crate::base::statistics::Margin;
use crate::plan::Plan;
use crate::{Doubt, Result};

/// A long run is first compared with one on steps so many times as long.
const FAR_COARSER: u64 = 16;
/// That is enough if they agree to this share of each quantity's size.
const CLOSE: f64 = 1e-5;
/// A change of this share is too large to be taken for a small error without more proof.
const DOUBTFUL: f64 = 0.02;
/// Solutions converge if each change is at most this share of the last.
const CONVERGING: f64 = 0.4;
/// Two solutions have nothing in common once they differ by this share.
const APART: f64 = 0.1;
/// One that is so many times the run's size was unstable, which says nothing of the run.
const EXPLODED: f64 = 100.0;

/// Two solutions of like accuracy are often nearer each other than the truth, so their distance counts so many times.
const CAUTION_AMONG_EQUALS: f64 = 4.0;

/// A path's values, by anchor and quantity.
type Values = Array2<f64>;

/// The most that the steps can have changed each value, by anchor and quantity.
type Bounds = Array2<Result<f64, Doubt>>;

/// Compares a path with another solution. It gives nothing if that does not settle the matter.
type Judge = fn(&mut Path, Values) -> Option<Bounds>;

pub(super) fn estimate(
    run: &Finished,
    anchors: &Anchors,
    wanted: &[usize],
    repeater: &mut impl Repeater,
) -> Result<Vec<GroupErrors>> {
    let mut errors = Vec::new();
    for batch in batches(wanted, 1, budget::most_rows(anchors)) {
        let paths = batch.iter().map(|&group| Path::new(run, anchors, group)).collect();
        let mut ladder = Ladder { run, anchors, batch, paths, repeater };
        ladder.climb()?;
        errors.extend(ladder.paths.iter().map(|path| path.errors(run, anchors)));
    }
    Ok(errors)
}

/// Tries dearer and dearer comparisons on some paths. Each path keeps the first that settles it, so its error does not
/// depend on the others.
struct Ladder<'a, R> {
    run: &'a Finished<'a>,
    anchors: &'a Anchors,
    batch: &'a [usize],
    paths: Vec<Path>,
    repeater: &'a mut R,
}

impl<R: Repeater> Ladder<'_, R> {
    fn climb(&mut self) -> Result<()> {
        let plan = self.run.plan;
        if budget::is_long(plan) {
            let far_coarser = Coarsening::new(plan, self.anchors, FAR_COARSER);
            self.try_coarser(far_coarser, Path::by_far_coarser)?;
            // Twins differ by `order / steps` of their error, and the run's is `FAR_COARSER^-order` of it.
            let order = plan.scheme().order();
            let enough_steps = u64::from(order).saturating_mul(FAR_COARSER.saturating_pow(order));
            let twin = far_coarser.filter(|each| each.steps_per_stretch >= enough_steps).map(Coarsening::twin);
            self.try_coarser(twin, Path::by_twin)?;
            self.try_coarser(Coarsening::new(plan, self.anchors, 2), Path::by_half_the_steps)?;
        }
        if self.is_done() {
            return Ok(());
        }
        let better = reference::better(&self.anchors.probe(plan, 1)?, self.run.steps)?;
        self.compare(&better, Path::by_better)?;
        if !self.is_done() {
            self.compare(&reference::better(&better, self.run.steps)?, Path::by_best)?;
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.paths.iter().all(|path| path.bounds.is_some())
    }

    fn try_coarser(&mut self, coarsening: Option<Coarsening>, judge: Judge) -> Result<()> {
        if !self.is_done()
            && let Some(coarsening) = coarsening
        {
            let coarser = coarsening.probe(self.run.plan, self.anchors, 1)?;
            self.compare(&reference::finer(&coarser, 1)?, judge)?;
        }
        Ok(())
    }

    fn compare(&mut self, plan: &Plan, judge: Judge) -> Result<()> {
        let values = self.repeater.values(plan, rows_of(self.batch, 1))?;
        for path in self.paths.iter_mut().filter(|path| path.bounds.is_none()) {
            let own = values.slice(s![.., path.group - self.batch[0], ..]);
            path.start = own.row(0).to_vec();
            path.resolution = reference::resolution(plan);
            path.caution = if reference::is_clearly_better(plan, self.run.plan) { 1.0 } else { CAUTION_AMONG_EQUALS };
            path.bounds = judge(path, own.select(Axis(0), &self.anchors.probe_saves));
        }
        Ok(())
    }
}

struct Path {
    group: usize,
    states: usize,
    /// The share of the largest state below which a change may be rounding alone.
    noise: f64,
    /// As the run found them.
    values: Values,
    start: Vec<f64>,
    /// Those of the last solution that left some doubt.
    earlier: Option<Values>,
    /// Of the solution that it was last compared with.
    resolution: f64,
    /// By how much the bounds from that are widened.
    caution: f64,
    bounds: Option<Bounds>,
}

impl Path {
    fn new(run: &Finished, anchors: &Anchors, group: usize) -> Self {
        let value = |(anchor, quantity)| run.groups[group].summary(anchors.positions[anchor], quantity).mean;
        Self {
            group,
            states: run.natures.states,
            noise: 1000.0 * run.plan.precision.epsilon(),
            values: Array2::from_shape_fn((anchors.len(), run.natures.len()), value),
            start: Vec::new(),
            earlier: None,
            resolution: 0.0,
            caution: 1.0,
            bounds: None,
        }
    }

    /// The largest size that each quantity has had so far. A state that is only the rounding of others has theirs.
    fn sizes(&self, values: ArrayView2<f64>) -> Values {
        let size = |value: f64| if value.is_finite() { value.abs() } else { 0.0 };
        let mut peaks: Vec<f64> = self.start.iter().copied().map(size).collect();
        let mut sizes = values.to_owned();
        for mut row in sizes.rows_mut() {
            for (peak, &value) in peaks.iter_mut().zip(&row) {
                *peak = peak.max(size(value));
            }
            let floor = self.noise / DOUBTFUL * peaks[..self.states].iter().copied().fold(0.0, f64::max);
            for (size, &peak) in row.iter_mut().zip(&peaks) {
                *size = peak.max(floor);
            }
        }
        sizes
    }

    /// Whether every change is at most this share of these sizes.
    fn agrees(changes: &Values, share: f64, sizes: &Values) -> bool {
        changes.iter().zip(sizes).all(|(change, size)| *change <= share * size)
    }

    fn by_far_coarser(&mut self, coarser: Values) -> Option<Bounds> {
        let changes = changes(&self.values, &coarser);
        self.earlier = Some(coarser);
        Self::agrees(&changes, CLOSE, &self.sizes(self.values.view())).then(|| changes.mapv(|change| Ok(2.0 * change)))
    }

    /// If two far coarser solutions part over less than the run's own error, no dearer one could vouch for the run.
    fn by_twin(&mut self, twin: Values) -> Option<Bounds> {
        let coarser = self.earlier.take()?;
        let between_twins = self.bounds_while_near(&coarser, &twin)?;
        let has_parted = between_twins.rows().into_iter().next_back()?.iter().all(Result::is_err);
        self.bounds_while_near(&self.values, &coarser).filter(|_| has_parted)
    }

    fn by_half_the_steps(&mut self, coarser: Values) -> Option<Bounds> {
        self.bounds_while_near(&self.values, &coarser)
    }

    /// From a solution on at most half the steps, unless that was unstable.
    fn bounds_while_near(&self, values: &Values, coarser: &Values) -> Option<Bounds> {
        let changes = changes(values, coarser);
        let sizes = self.sizes(self.values.view());
        // At order ½, halving the steps changes a value by only 0.4 of its error.
        let bound =
            |cell| if changes[cell] <= APART * sizes[cell] { Ok(2.5 * changes[cell]) } else { Err(Doubt::Parted) };
        Self::agrees(&changes, EXPLODED, &sizes).then(|| self.bounds_from(bound))
    }

    fn by_better(&mut self, better: Values) -> Option<Bounds> {
        let changes = changes(&self.values, &better);
        let present_sizes = better.mapv(|value| if value.is_finite() { value.abs() } else { 0.0 });
        self.earlier = Some(better);
        Self::agrees(&changes, DOUBTFUL, &present_sizes).then(|| changes.mapv(|change| Ok(2.0 * change)))
    }

    /// A large change may be a large error, or may be all that solutions with nothing in common can show. A third
    /// solution tells which.
    fn by_best(&mut self, best: Values) -> Option<Bounds> {
        let better = self.earlier.take()?;
        let first = changes(&self.values, &better);
        let second = changes(&better, &best);
        let whole = changes(&self.values, &best);
        let sizes = self.sizes(best.view());
        Some(self.bounds_from(|cell| {
            let is_settling = second[cell] <= CONVERGING * first[cell] || second[cell] <= DOUBTFUL * sizes[cell];
            let bound = 1.25 * whole[cell] + 2.0 * second[cell];
            if is_settling && bound.is_finite() { Ok(bound) } else { Err(Doubt::Parted) }
        }))
    }

    /// Once a state has parted, any later agreement is luck.
    fn bounds_from(&self, bound: impl Fn((usize, usize)) -> Result<f64, Doubt>) -> Bounds {
        let mut bounds = Array2::from_shape_fn(self.values.dim(), bound);
        let has_parted = |anchor: &usize| bounds.row(*anchor).iter().take(self.states).any(Result::is_err);
        if let Some(first) = (0..bounds.nrows()).find(has_parted) {
            bounds.slice_mut(s![first.., ..]).fill(Err(Doubt::Parted));
        }
        bounds
    }

    fn errors(&self, run: &Finished, anchors: &Anchors) -> GroupErrors {
        let margin = |(anchor, quantity): (usize, usize)| {
            let mut parts = Parts::default();
            for near in anchors.around(anchors.positions[anchor]) {
                let bound = self.bounds.as_ref().map_or(Err(Doubt::Unchecked), |bounds| bounds[(near, quantity)])?;
                // `max` passes over a value that is missing.
                let size = self.values[(near, quantity)].abs().max(0.0);
                let resolution = if anchors.probe_saves[near] == 0 { 0.0 } else { self.resolution };
                parts.steps = parts.steps.max(self.caution * bound + resolution * size);
                parts.rounding = parts.rounding.max(run.rounding(size, anchors.saves[near]));
            }
            Ok(parts.margin())
        };
        let cells = ndarray::indices(self.values.dim()).into_iter();
        let margins = cells.map(|cell| margin(cell).unwrap_or_else(Margin::Withheld));
        GroupErrors { group: self.group, margins: anchors.margins(margins.collect()) }
    }
}

/// How far each value of one solution is from another's: infinitely, where only the first has one. A value that the
/// first lacks has no error to find.
fn changes(values: &Values, others: &Values) -> Values {
    let change = |value: &f64, other: &f64| match () {
        () if !value.is_finite() => 0.0,
        () if !other.is_finite() => f64::INFINITY,
        () => (value - other).abs(),
    };
    Zip::from(values).and(others).map_collect(change)
}
