//! Paths that are one array of another library.

use itoflow_kernel::{Distribution, Random, TILE, Workspace};
use ndarray::Array2;

use super::executor::Executor;
use super::noise::{NoiseArrays, NoiseSource, NoiseWindow};
use super::tally::{Checked, Failures, Tally};
use crate::method::arrays::{ArrayAlgebra, Arrays, Operand};
use crate::method::controller::Controller;
use crate::method::walker::{Walker, WalkerPart};
use crate::method::{Noise, State};
use crate::plan::{Adaptive, Plan};
use crate::{Error, Outcome, Result};

/// What paths carry from step to step, as arrays.
#[derive(Clone)]
pub(super) struct ArrayPaths<Array> {
    pub x: Array,
    /// Of fixed steps, once one has been taken.
    state: Option<State<Operand<Array>>>,
    /// Of adaptive steps, likewise.
    pub walker: Option<Walker<Operand<Array>>>,
}

impl<Array: Clone> ArrayPaths<Array> {
    pub fn new(x: Array) -> Self {
        Self { x, state: None, walker: None }
    }

    /// Takes the step with this index. `normals` are the increments' and then the areas', if there are any.
    pub fn step<A: Arrays<Array = Array>>(
        &mut self,
        arrays: &A,
        plan: &Plan,
        index: u64,
        normals: Vec<Array>,
    ) -> Result<()> {
        let algebra = ArrayAlgebra::new(arrays);
        let clock = algebra.clock(plan.grid().tick(index), index as usize);
        let state = match self.state.take() {
            Some(state) => state.map(&mut |part| algebra.value(part.clone())),
            None => State::first(plan.scheme(), clock.start, algebra.value(Operand::Array(self.x.clone())))
                .in_precision(plan.precision),
        };
        let mut normals = normals.into_iter().map(|array| algebra.value(Operand::Array(array)));
        let noise = normals
            .next()
            .map(|increments| Noise { increments, areas: normals.next().unwrap_or(algebra.constant(0.0)) });
        let next = plan.scheme().step(clock, state, noise);
        self.x = algebra.take_array(next.x)?;
        self.state = Some(next.map(&mut |&part| algebra.operand(part)));
        Ok(())
    }

    /// Takes adaptive steps to a point of the grid.
    pub fn walk<A: Arrays<Array = Array>>(
        &mut self,
        arrays: &A,
        plan: &Plan,
        adaptive: Adaptive,
        until: u64,
    ) -> Result<()> {
        let scheme = plan.scheme().embedded().ok_or_else(|| Error::Other("the scheme has no error estimate".into()))?;
        loop {
            let algebra = ArrayAlgebra::new(arrays);
            let until = algebra.constant(plan.grid().elapsed(until));
            let controller = Controller {
                scheme,
                precision: plan.precision,
                from: algebra.constant(plan.grid().start()),
                to: algebra.constant(plan.grid().end()),
                tolerance: algebra.constant(adaptive.tolerance),
                is_opaque: true,
                can_hide: true,
                lookout: None,
                is_dense: adaptive.is_dense,
            };
            let walker = match &self.walker {
                Some(walker) => walker.map(&mut |part| algebra.value(part.clone())),
                None => controller.start(algebra.value(Operand::Array(self.x.clone()))),
            };
            let is_moving = algebra.operand(walker.is_moving(until));
            algebra.check()?;
            if !focus_on(arrays, &is_moving)? {
                self.x = algebra.take_array(controller.states_at(&walker, until))?;
                return Ok(());
            }
            let next = controller.attempt(&walker, until).walker;
            algebra.check()?;
            self.walker = Some(next.map(&mut |&part| algebra.operand(part)));
            plan.progress().check()?;
        }
    }

    /// One of the numbers of each path's walker, or nothing if there is none.
    pub fn walker_numbers(&self, part: WalkerPart, read: impl FnOnce(&Array) -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        match self.walker.as_ref().map(|walker| part.of(walker)) {
            Some(Operand::Array(values)) => read(values),
            _ => Ok(Vec::new()),
        }
    }
}

/// Tells the arrays which paths are still moving, and returns whether any is.
fn focus_on<A: Arrays>(arrays: &A, is_moving: &Operand<A::Array>) -> Result<bool> {
    match is_moving {
        Operand::Number(flag) => Ok(*flag != 0.0),
        Operand::Array(flags) => {
            let flags = arrays.read(flags)?;
            arrays.focus(&flags);
            Ok(flags.contains(&1.0))
        }
    }
}

/// Turns standard normals, with one row for each path, into an array of the library's.
pub(crate) type NoiseConverter<'a, Array> = &'a dyn Fn(Array2<f64>) -> Result<Array>;

/// All the paths of a plan as one array.
pub(crate) struct OnArrays<'a, A: Arrays> {
    plan: &'a Plan<'a>,
    arrays: &'a A,
    convert: NoiseConverter<'a, A::Array>,
    /// Each path's number, which chooses its noise.
    numbers: Vec<u64>,
    generator: &'static Random<f64>,
    paths: ArrayPaths<A::Array>,
    step: u64,
    failures: Failures,
}

impl<'a, A: Arrays> OnArrays<'a, A> {
    pub fn start(
        plan: &'a Plan<'a>,
        arrays: &'a A,
        convert: NoiseConverter<'a, A::Array>,
        start: A::Array,
        first_path: u64,
    ) -> Result<Self> {
        Ok(Self {
            plan,
            arrays,
            convert,
            numbers: (first_path..first_path + plan.paths()).collect(),
            generator: crate::base::random::generator(Distribution::Normal)?,
            paths: ArrayPaths::new(start),
            step: 0,
            failures: Failures::default(),
        })
    }

    pub fn states(&self) -> &A::Array {
        &self.paths.x
    }

    fn normals(&self) -> Result<Vec<A::Array>> {
        let draws = self.plan.draws();
        if draws.total() == 0 {
            return Ok(Vec::new());
        }
        let source = NoiseSource::new(self.plan, &draws, self.generator).without_lookahead();
        let mut normals = NoiseArrays::new(&draws, self.numbers.len());
        let mut window = NoiseWindow::default();
        let mut workspace = Workspace::default();
        for (tile, numbers) in self.numbers.chunks(TILE).enumerate() {
            window.clear();
            let noise = window.from(&source, self.step..self.step + 1, numbers, &mut workspace);
            normals.put(tile * TILE..tile * TILE + numbers.len(), &noise);
        }
        normals.0.into_iter().map(self.convert).collect()
    }

    fn walker_numbers(&self, part: WalkerPart) -> Result<Vec<f64>> {
        self.paths.walker_numbers(part, |values| self.arrays.read(values))
    }
}

impl<A: Arrays> Executor for OnArrays<'_, A> {
    fn advance(&mut self, until: u64) -> Result<()> {
        while self.step < until {
            let before = self.step;
            if let Some(adaptive) = self.plan.adaptive() {
                self.paths.walk(self.arrays, self.plan, adaptive, until)?;
                self.step = until;
            } else {
                self.paths.step(self.arrays, self.plan, self.step, self.normals()?)?;
                self.step += 1;
            }
            self.plan.progress().advance((self.step - before) * self.plan.paths())?;
        }
        Ok(())
    }

    /// Such paths have no observables.
    fn observe(&mut self, _: f64) -> Result<()> {
        Ok(())
    }

    /// A value that is not finite never turns finite again, and looking may stall a GPU. So this waits for the end.
    fn mark_failures(&mut self, _: Checked) -> Result<()> {
        if self.step == self.plan.timeline.steps() {
            let are_finite = self.arrays.are_finite(&self.paths.x)?;
            for position in (0..are_finite.len()).filter(|&position| !are_finite[position]) {
                self.failures.note(position, are_finite.len(), self.step);
            }
        }
        Ok(())
    }

    fn tally(&mut self) -> Result<Tally> {
        let outcomes = self.outcomes()?;
        Ok(self.failures.tally(self.numbers[0], &outcomes, &self.walker_numbers(WalkerPart::Attempts)?))
    }

    fn outcomes(&mut self) -> Result<Vec<Outcome>> {
        let own = self.walker_numbers(WalkerPart::Outcome)?.into_iter().map(Outcome::from_number);
        Ok(self.failures.add_to(own.collect()))
    }
}
