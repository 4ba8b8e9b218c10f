//! The errors of a report's means, and the words for those that are withheld.

use super::report::Report;
use crate::accuracy::error::{self, Finished, Natures, Repeater};
use crate::accuracy::probe::Engines;
use crate::plan::Plan;
use crate::{Doubt, Field, Real, Result, Verdict, readable};

/// A warning names at most so many quantities.
const MOST_NAMES: usize = 4;

/// Where errors were withheld for one reason.
struct Withheld {
    doubt: Doubt,
    /// For each quantity.
    is_affected: Vec<bool>,
    /// Positions in [`Report::times`].
    first_time: usize,
    last_time: usize,
    groups: Vec<usize>,
}

impl Report {
    /// Whether errors were estimated, for any group.
    pub fn has_errors(&self) -> bool {
        self.groups.iter().any(|group| group.margins.is_some())
    }

    /// For each reason to withhold an error: where it applies, and on a `help:` line what to do.
    pub fn error_warnings(&self) -> Vec<String> {
        let warning = |withheld: &Withheld| {
            let (why, help) = self.explain(withheld.doubt);
            format!("no error is given for {}: {why}\nhelp: {help}", self.place(withheld))
        };
        self.withheld().iter().map(warning).collect()
    }

    fn withheld(&self) -> Vec<Withheld> {
        let mut all: Vec<Withheld> = Vec::new();
        for (index, group) in self.groups.iter().enumerate() {
            for time in group.times_with_own_errors() {
                for quantity in 0..self.names.len() {
                    let Verdict::Withheld(doubt) = group.summary(time, quantity).verdict else { continue };
                    let known = all.iter().position(|withheld| withheld.doubt == doubt).unwrap_or_else(|| {
                        let is_affected = vec![false; self.names.len()];
                        all.push(Withheld { doubt, is_affected, first_time: time, last_time: time, groups: vec![] });
                        all.len() - 1
                    });
                    all[known].add(index, time, quantity);
                }
            }
        }
        all
    }

    /// Such as "x and y from t = 2 to 4".
    fn place(&self, withheld: &Withheld) -> String {
        let affected = self.names.iter().zip(&withheld.is_affected).filter(|(_, is_affected)| **is_affected);
        let mut names: Vec<String> = affected.map(|(name, _)| name.clone()).collect();
        if names.len() > MOST_NAMES {
            let others = names.split_off(MOST_NAMES - 1).len();
            names.push(format!("{others} others"));
        }
        let last = names.pop().unwrap_or_default();
        let mut place = if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) };

        let [first, last] = [withheld.first_time, withheld.last_time].map(|time| readable(self.times[time], 10));
        place += &if first == last { format!(" at t = {first}") } else { format!(" from t = {first} to {last}") };
        let values = self.swept.iter().zip(&self.groups[withheld.groups[0]].values);
        let settings: Vec<String> = values.map(|(name, &value)| format!("{name} = {}", readable(value, 6))).collect();
        if !settings.is_empty() {
            place += &format!(" with {}", settings.join(", "));
        }
        if withheld.groups.len() > 1 {
            place += &format!(" and {} more of the swept values", withheld.groups.len() - 1);
        }
        place
    }

    /// The cause and the remedy.
    fn explain(&self, doubt: Doubt) -> (&'static str, &'static str) {
        match doubt {
            Doubt::TooFewPaths => ("one random path says nothing of the mean", "run more paths"),
            Doubt::HeavyTail => (
                "a few paths carry the mean, and rarer ones may carry more",
                "run many more paths, read the quantiles, or observe something tamer, such as a logarithm",
            ),
            Doubt::UnseenEvent => (
                "all paths agree, but an event that none met could change the mean by any amount",
                "run more paths, or observe something bounded, such as whether the event happens",
            ),
            Doubt::FailedPaths => (
                "too many paths fail, on these steps or on shorter ones, for the rest to stand for them",
                "mend what makes them fail, or end the run sooner",
            ),
            Doubt::Unstable => ("the steps are unstable", "take shorter steps"),
            Doubt::Parted => (
                "solutions of different accuracy have nothing in common there, as in chaos or near a pole",
                match self.tolerance {
                    Some(_) => "tighten the tolerance, end the run sooner, or average over random starts",
                    None => "take shorter steps, end the run sooner, or average over random starts",
                },
            ),
            Doubt::Unchecked if self.sampler.is_some() => (
                "this sampler cannot be repeated on shorter steps, so its bias is unknown",
                "`stderr` covers the sampling alone, and `audit` measures the bias",
            ),
            Doubt::Unchecked => (
                "the run could not be repeated on shorter steps within the limits",
                "`stderr` covers the sampling alone, and `converge` measures the bias on fewer steps",
            ),
        }
    }

    /// Whether a run of this plan could have made it.
    pub(super) fn is_of(&self, plan: &Plan) -> bool {
        let times = plan.summarised().map(|save| plan.timeline.save_time(save));
        let has_same_rows = self.paths == plan.paths() && self.groups.len() as u64 == plan.problem.rows.groups;
        let has_same_steps = self.timeline.steps() == plan.timeline.steps() && times.eq(self.times.iter().copied());
        has_same_rows && has_same_steps && self.seed == plan.seed && self.names == plan.problem.names()
    }

    /// For at most so many groups.
    pub(super) fn add_errors<T: Real>(
        &mut self,
        plan: &Plan,
        field: Option<&dyn Field<T>>,
        groups: usize,
    ) -> Result<()> {
        if groups == 0 {
            return Ok(());
        }
        self.add_errors_by(plan, Natures::of(plan), groups, &mut Engines { field })
    }

    pub(super) fn add_errors_by(
        &mut self,
        plan: &Plan,
        natures: Natures,
        groups: usize,
        repeater: &mut impl Repeater,
    ) -> Result<()> {
        let run = Finished {
            plan,
            groups: &self.groups,
            natures,
            steps: self.steps,
            choice: self.choice.as_ref(),
            is_unstable: self.instability.is_some(),
        };
        for errors in error::estimate(&run, groups, repeater)? {
            self.groups[errors.group].margins = Some(Box::new(errors.margins));
        }
        Ok(())
    }
}

impl Withheld {
    fn add(&mut self, group: usize, time: usize, quantity: usize) {
        self.is_affected[quantity] = true;
        self.first_time = self.first_time.min(time);
        self.last_time = self.last_time.max(time);
        if self.groups.last() != Some(&group) {
            self.groups.push(group);
        }
    }
}
