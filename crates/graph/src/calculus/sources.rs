//! Random values as short combinations of sources, and their covariances.
//!
//! A long combination that is read often, such as the noise in the mean of all the states, becomes a source of its own.
//! Its readers then hold one entry for it, and its covariances are worked out once for all of them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::budget::{Budget, Halt};
use crate::derivative::rule::Rate;
use crate::derivative::sparse::{Row, Usage, accumulate, check_room};
use crate::expr::{Builder, Expr};

/// Up to this length, a combination is cheaper to carry than to share.
const SHORT: usize = 8;
/// Rescaling a growing combination more often than this would make a long product quadratic.
const MAX_RESCALINGS: usize = 4;

/// Noises sort first, and each sum after those that it is made of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Source {
    Noise(u32),
    Sum(usize),
}

pub(super) type Combination<'a> = Row<'a, Source>;

struct Sum<'a> {
    terms: Combination<'a>,
    /// At most how many noises it holds.
    width: usize,
    /// The same sum in noises alone, once it has been needed.
    expanded: Option<Combination<'a>>,
}

pub(super) struct Sources<'a> {
    builder: &'a Builder,
    one: Rate<'a>,
    noises: usize,
    sums: Vec<Sum<'a>>,
    /// Those of pairs of sums, with `None` for a pair that shares no noise.
    covariances: FxHashMap<[usize; 2], Option<Rate<'a>>>,
}

/// The entries of `combination` for sums.
pub(super) fn sums_in<'c, 'a>(combination: &'c Combination<'a>) -> impl Iterator<Item = (&'c Source, &'c Rate<'a>)> {
    combination.range(Source::Sum(0)..)
}

/// The same combination, which passes nothing on wherever a coefficient is zero.
pub(super) fn guarded<'a>(combination: &Combination<'a>) -> Combination<'a> {
    combination.iter().map(|(&source, rate)| (source, Rate::new(rate.masked()))).collect()
}

impl<'a> Sources<'a> {
    pub fn new(builder: &'a Builder, noises: usize) -> Self {
        let one = Rate::new(builder.constant(1.0));
        Self { builder, one, noises, sums: Vec::new(), covariances: FxHashMap::default() }
    }

    pub fn alone(&self, source: Source) -> Combination<'a> {
        BTreeMap::from([(source, self.one)])
    }

    /// Replaces `combination` by a new source, if that saves work.
    pub fn condense(&mut self, combination: &mut Combination<'a>, usage: Usage) {
        let length = combination.len();
        let is_often_rescaled = usage.rescalings > MAX_RESCALINGS;
        let is_often_read = length > SHORT && usage.readers > SHORT;
        if !is_often_rescaled && !is_often_read {
            return;
        }
        let width_of = |source: &Source| match *source {
            Source::Noise(_) => 1,
            Source::Sum(sum) => self.sums[sum].width,
        };
        let width = combination.keys().map(width_of).sum::<usize>().min(self.noises);
        // A source has to be expanded into its noises once, which must cost less than all its copies would.
        if is_often_rescaled || length * usage.readers > SHORT * width {
            self.sums.push(Sum { terms: guarded(combination), width, expanded: None });
            *combination = self.alone(Source::Sum(self.sums.len() - 1));
        }
    }

    /// The covariance per unit of time, or `None` if the two share no noise.
    pub fn covariance(
        &mut self,
        a: &Combination<'a>,
        b: &Combination<'a>,
        budget: &mut Budget,
    ) -> Result<Option<Expr<'a>>, Halt> {
        if a.len() > b.len() {
            return self.covariance(b, a, budget);
        }
        let mut terms = Vec::new();
        for (source, rate) in a {
            let partners: Vec<_> = match source {
                Source::Noise(_) => b.get_key_value(source).into_iter().chain(sums_in(b)).collect(),
                Source::Sum(_) => b.iter().collect(),
            };
            budget.spend(1 + partners.len())?;
            for (partner, partner_rate) in partners {
                if let Some(shared) = self.between(*source, *partner, budget)? {
                    terms.push(rate.times(*partner_rate).times(shared).masked());
                }
            }
            check_room(self.builder)?;
        }
        Ok((!terms.is_empty()).then(|| self.builder.sum(&terms)))
    }

    /// The covariance of two sources.
    fn between(&mut self, a: Source, b: Source, budget: &mut Budget) -> Result<Option<Rate<'a>>, Halt> {
        match (a.min(b), a.max(b)) {
            (_, Source::Noise(_)) => Ok((a == b).then_some(self.one)),
            (noise @ Source::Noise(_), Source::Sum(sum)) => Ok(self.expanded(sum, budget)?.get(&noise).copied()),
            (Source::Sum(first), Source::Sum(second)) => {
                if let Some(&known) = self.covariances.get(&[first, second]) {
                    return Ok(known);
                }
                let narrow = if self.sums[first].width <= self.sums[second].width { first } else { second };
                let wide = if narrow == first { second } else { first };
                let noises = self.expanded(narrow, budget)?.clone();
                let covariance = self.covariance(&noises, &self.alone(Source::Sum(wide)), budget)?.map(Rate::new);
                self.covariances.insert([first, second], covariance);
                Ok(covariance)
            }
        }
    }

    fn expanded(&mut self, sum: usize, budget: &mut Budget) -> Result<&Combination<'a>, Halt> {
        let expanded = match self.sums[sum].expanded.take() {
            Some(known) => known,
            None => self.expand(sum, budget)?,
        };
        Ok(self.sums[sum].expanded.insert(expanded))
    }

    /// Substitutes the latest sum first, so that each is substituted once.
    fn expand(&self, sum: usize, budget: &mut Budget) -> Result<Combination<'a>, Halt> {
        let mut combination = self.alone(Source::Sum(sum));
        while let Some((&Source::Sum(latest), &weight)) = combination.last_key_value() {
            combination.pop_last();
            let terms = &self.sums[latest].terms;
            budget.spend(terms.len())?;
            for (&source, &rate) in terms {
                accumulate(&mut combination, source, weight.times(rate));
            }
        }
        Ok(combination)
    }
}
