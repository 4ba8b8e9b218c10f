//! The samplers' mathematics, on arrays of any library. With `λ = log(α/σ)` and `h` its change over a step, the flow is
//! `x' = (σ'/σ) x + α' (1 − e^{−h}) D` for a constant predicted datum `D`; higher orders say how `D` changes.

use itoflow::arrays::{Arrays, Operand};
use itoflow::{Method, Result};

use super::path::{Conversion, Path, Prediction};
use super::sampler::{Sampler, Scheme};
use super::schedule::Level;

/// A network on a path. The arrays' drift is the network's own output.
pub(super) struct Run<'a, A: Arrays> {
    pub path: &'a Path,
    pub arrays: &'a A,
}

/// A state, and the data that was predicted at it.
pub(super) struct Visit<Array> {
    pub level: Level,
    pub x: Array,
    pub data: Array,
}

/// `e^{−h}`, which is zero at either end of the path.
fn decay(from: Level, to: Level) -> f64 {
    from.alpha * to.sigma / (from.sigma * to.alpha)
}

impl<A: Arrays> Run<'_, A> {
    pub fn data(&self, level: Level, x: &A::Array) -> Result<A::Array> {
        let Conversion { on_x, on_output } = self.path.conversion(Prediction::Data, level);
        self.arrays.sum(&[(on_output, self.arrays.drift(&Operand::Number(level.time), x)?), (on_x, x.clone())])
    }

    /// DPM-Solver++ (Lu and others, 2022), with a Langevin term if `noise` is given. With no `earlier` it is DDIM.
    fn predict(
        &self,
        earlier: Option<&Visit<A::Array>>,
        here: &Visit<A::Array>,
        to: Level,
        noise: Option<(f64, A::Array)>,
    ) -> Result<A::Array> {
        let decay = decay(here.level, to);
        let kept = noise.as_ref().map_or(1.0, |noise| libm::pow(decay, noise.0));
        let pull = to.alpha * (1.0 - decay * kept);
        let h = to.log_snr() - here.level.log_snr();
        let trend = earlier
            .map(|earlier| (0.5 * h / (here.level.log_snr() - earlier.level.log_snr()), earlier))
            .filter(|trend| trend.0.is_finite());
        let mut terms = vec![
            (pull * (1.0 + trend.map_or(0.0, |trend| trend.0)), here.data.clone()),
            (to.sigma / here.level.sigma * kept, here.x.clone()),
        ];
        terms.extend(trend.map(|(trend, earlier)| (-pull * trend, earlier.data.clone())));
        terms.extend(noise.map(|(_, z)| (to.sigma * (1.0 - kept * kept).max(0.0).sqrt(), z)));
        self.arrays.sum(&terms)
    }

    /// UniPC's corrector (Zhao and others, 2023): the step from `here` again, now that the data at its end is known.
    fn correct(
        &self,
        earlier: Option<&Visit<A::Array>>,
        here: &Visit<A::Array>,
        next: &Visit<A::Array>,
    ) -> Result<A::Array> {
        let h = next.level.log_snr() - here.level.log_snr();
        let gain = 1.0 - decay(here.level, next.level);
        let back = earlier
            .map(|earlier| ((earlier.level.log_snr() - here.level.log_snr()) / h, earlier))
            .filter(|back| back.0.is_finite() && h.is_finite());
        // The weights make the step exact for data that is quadratic in λ, or else linear.
        let first = (1.0 - gain / h) / gain;
        let second = (1.0 - 2.0 * (1.0 - gain / h) / h) / gain;
        let (on_earlier, on_next) = back.map_or((0.0, if h.is_finite() { 0.5 } else { 0.0 }), |(r, _)| {
            ((first - second) / (1.0 - r) / r, (second - r * first) / (1.0 - r))
        });
        let pull = next.level.alpha * gain;
        let mut terms =
            vec![(pull * (1.0 - on_earlier - on_next), here.data.clone()), (pull * on_next, next.data.clone())];
        terms.extend(back.map(|(_, earlier)| (pull * on_earlier, earlier.data.clone())));
        terms.push((next.level.sigma / here.level.sigma, here.x.clone()));
        self.arrays.sum(&terms)
    }

    /// `normals(step)` is called only by a stochastic scheme. `visited` sees each call.
    pub fn multistep(
        &self,
        scheme: Scheme,
        levels: &[Level],
        mut x: A::Array,
        normals: &dyn Fn(usize) -> Result<A::Array>,
        mut visited: impl FnMut(&Visit<A::Array>),
    ) -> Result<A::Array> {
        let mut earlier: Option<Visit<A::Array>> = None;
        let mut last: Option<Visit<A::Array>> = None;
        for (step, pair) in levels.windows(2).enumerate() {
            let mut here = Visit { level: pair[0], data: self.data(pair[0], &x)?, x };
            if let (Scheme::UniPc, Some(last)) = (scheme, &last) {
                here.x = self.correct(earlier.as_ref(), last, &here)?;
            }
            visited(&here);
            let noise = if let (Scheme::Sde(strength), true) = (scheme, scheme.is_stochastic()) {
                Some((strength, normals(step)?))
            } else {
                None
            };
            // The last step may be far longer than the one before, whose trend then says little.
            let is_first_order = scheme == Scheme::Ddim || step + 2 == levels.len();
            x = self.predict(last.as_ref().filter(|_| !is_first_order), &here, pair[1], noise)?;
            earlier = last.replace(here);
        }
        Ok(x)
    }

    /// Divided by `α + σ`, any path is the straight bridge at the time `α/(α + σ)`.
    fn runge_kutta(&self, method: Method, from: Level, to: Level, x: A::Array) -> Result<A::Array> {
        let bridge = Bridge { run: self, ends: [from, to] };
        let start = self.arrays.sum(&[((from.alpha + from.sigma).recip(), x)])?;
        let end = itoflow::arrays::step_once(&bridge, method.scheme(), bridge_time(from), bridge_time(to), start)?;
        self.arrays.sum(&[(to.alpha + to.sigma, end)])
    }

    pub fn fitted(&self, levels: &[Level], weights: &[Vec<f64>], mut x: A::Array) -> Result<A::Array> {
        let mut basis = vec![x.clone()];
        for (&level, row) in levels.iter().zip(weights) {
            basis.push(self.data(level, &x)?);
            x = self.arrays.sum(&row.iter().copied().zip(basis.iter().cloned()).collect::<Vec<_>>())?;
        }
        Ok(x)
    }

    pub fn start(&self, level: Level, noise: A::Array) -> Result<A::Array> {
        self.arrays.sum(&[(self.path.start_scale(level), noise)])
    }
}

fn bridge_time(level: Level) -> f64 {
    level.alpha / (level.alpha + level.sigma)
}

struct Bridge<'a, A: Arrays> {
    run: &'a Run<'a, A>,
    /// Of the step, where the network's time is known exactly.
    ends: [Level; 2],
}

impl<A: Arrays> Arrays for Bridge<'_, A> {
    type Array = A::Array;

    fn sum(&self, terms: &[(f64, A::Array)]) -> Result<A::Array> {
        self.run.arrays.sum(terms)
    }

    fn drift(&self, t: &Operand<A::Array>, y: &A::Array) -> Result<A::Array> {
        let time = match *t {
            Operand::Number(time) if !self.run.path.is_flow() => time,
            _ => return self.run.arrays.drift(t, y),
        };
        let known = self.ends.into_iter().find(|&end| bridge_time(end) == time);
        let level = known.unwrap_or_else(|| self.run.path.schedule().with_log_snr(libm::log(time / (1.0 - time))));
        let data = self.run.data(level, &self.sum(&[(level.alpha + level.sigma, y.clone())])?)?;
        self.sum(&[((1.0 - time).recip(), data), ((time - 1.0).recip(), y.clone())])
    }
}

impl Sampler {
    /// Samples from standard normal `noise`. The arrays' drift is the network, and `normals(step)` gives fresh noise.
    pub fn run<A: Arrays>(
        &self,
        path: &Path,
        arrays: &A,
        noise: A::Array,
        normals: &dyn Fn(usize) -> Result<A::Array>,
    ) -> Result<A::Array> {
        let run = Run { path, arrays };
        let levels = self.levels(path)?;
        let x = run.start(levels[0], noise)?;
        match *self {
            Self::Fitted { ref weights, .. } => run.fitted(&levels, weights, x),
            Self::Stock { method: Scheme::RungeKutta(method), .. } => {
                levels.windows(2).enumerate().try_fold(x, |x, (step, pair)| {
                    let is_euler = step < self.steps(path).0 || (step + 2 == levels.len() && !path.is_flow());
                    if is_euler {
                        run.multistep(Scheme::Ddim, pair, x, normals, |_| ())
                    } else {
                        run.runge_kutta(method, pair[0], pair[1], x)
                    }
                })
            }
            Self::Stock { method, .. } => run.multistep(method, &levels, x, normals, |_| ()),
        }
    }
}
