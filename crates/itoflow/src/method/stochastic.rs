//! One step of each SDE method. Each takes the drift in its own calculus.

use super::algebra::{Clock, Value};

/// Standard normals, one for each Brownian motion.
#[derive(Clone, Copy)]
pub(crate) struct Noise<'a> {
    /// The increment is this times `√h`.
    pub z: Value<'a>,
    /// The path's mean height above its chord is this times `√(h/12)`. Only SRA1 reads it.
    pub area: Value<'a>,
}

pub(super) fn euler_maruyama<'a>(clock: Clock<'a>, x: Value<'a>, Noise { z, .. }: Noise<'a>) -> Value<'a> {
    let (drift, shock) = (x.drift(clock.start), x.diffusion(clock.start, z));
    x.plus([(1.0, clock.root(), shock), (1.0, clock.step, drift)])
}

pub(super) fn heun<'a>(clock: Clock<'a>, x: Value<'a>, Noise { z, .. }: Noise<'a>) -> Value<'a> {
    let terms = |weight, t, x: Value<'a>| [(weight, clock.root(), x.diffusion(t, z)), (weight, clock.step, x.drift(t))];
    let first = terms(1.0, clock.start, x);
    let second = terms(0.5, clock.end, x.plus(first));
    x.plus(first.into_iter().map(|(_, scale, vector)| (0.5, scale, vector)).chain(second))
}

/// In Stratonovich form, where for commuting noise all the double integrals make one directional derivative.
pub(super) fn milstein<'a>(clock: Clock<'a>, x: Value<'a>, Noise { z, .. }: Noise<'a>) -> Value<'a> {
    let (drift, shock) = (x.drift(clock.start), x.diffusion(clock.start, z));
    let bend = x.diffusion_slope(clock.start, z, shock);
    x.plus([(1.0, clock.root(), shock), (1.0, clock.step, drift), (0.5, clock.step.abs(), bend)])
}

/// Rößler (2010).
pub(super) fn sra1<'a>(clock: Clock<'a>, x: Value<'a>, Noise { z, area }: Noise<'a>) -> Value<'a> {
    let (h, root, height) = (clock.step, clock.root(), 0.5 * z + area * 12f64.sqrt().recip());
    let (first, late) = (x.drift(clock.start), x.diffusion(clock.end, height));
    let second = x.plus([(0.75, h, first), (1.5, root, late)]).drift(clock.at(0.75));
    let shocks = [x.diffusion(clock.start, height), x.diffusion(clock.end, z - height)];
    x.plus([(1.0 / 3.0, h, first), (2.0 / 3.0, h, second), (1.0, root, shocks[0]), (1.0, root, shocks[1])])
}
