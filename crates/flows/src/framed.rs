//! Lets the engine run a sampler, which works in a flow's standard units, on states in the data's units.

use itoflow::scheme::{Clock, Extent, Needs, Noise, Scheme, State, Value};
use itoflow::{Field, FieldResult, NoiseStructure, Real, Result};
use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use crate::diffusion::{Course, Sampler};
use crate::flow::Flow;
use crate::frame::Frame;

/// A sampler's scheme, from noise to samples in the data's units. After the sampler's memory it carries the sampler's
/// own state, which so never suffers the rounding of the data's units.
pub(crate) struct FramedScheme<'f> {
    name: String,
    sampler: Box<dyn Scheme + Send + 'f>,
    course: Course<'f>,
    /// `None` if standard units are the data's.
    frame: Option<&'f Frame>,
}

impl<'f> FramedScheme<'f> {
    pub fn new(flow: &'f Flow, sampler: &Sampler) -> Result<Self> {
        let course = sampler.course(flow.path())?;
        let frame = Some(flow.frame()).filter(|frame| !frame.is_identity());
        Ok(Self { name: sampler.to_string(), sampler: sampler.scheme(course.clone()), course, frame })
    }

    fn to_standard<'a>(&self, x: Value<'a>) -> Value<'a> {
        self.frame.map_or(x, |frame| (x - x.per_state(&frame.shift.to_vec())) / x.per_state(&frame.scale.to_vec()))
    }

    fn to_data<'a>(&self, x: Value<'a>) -> Value<'a> {
        self.frame.map_or(x, |frame| x * x.per_state(&frame.scale.to_vec()) + x.per_state(&frame.shift.to_vec()))
    }
}

impl Scheme for FramedScheme<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn order(&self) -> u32 {
        self.sampler.order()
    }

    fn strong_order(&self, noise: NoiseStructure) -> Option<f64> {
        self.sampler.strong_order(noise)
    }

    fn evaluations_per_step(&self) -> u64 {
        self.sampler.evaluations_per_step()
    }

    fn evaluations(&self, steps: u64) -> u64 {
        self.sampler.evaluations(steps.min(self.course.steps() as u64))
    }

    fn needs(&self) -> Needs {
        let mut needs = self.sampler.needs();
        needs.carried.push(Extent::EachState);
        needs
    }

    fn begin<'a>(&self, t: Value<'a>, x: Value<'a>) -> Vec<Value<'a>> {
        let start = x.sum([self.to_standard(x).times(self.course.start_scale(), 1.0)]);
        let mut carried = self.sampler.begin(t, start);
        carried.push(start);
        carried
    }

    fn step<'a>(&self, clock: Clock<'a>, mut state: State<Value<'a>>, noise: Option<Noise<'a>>) -> State<Value<'a>> {
        // Saves between the grid's points add steps to the run, and the sampler has none to add.
        if clock.index >= Some(self.course.steps()) {
            return state;
        }
        state.x = state.carried.pop().expect("the sampler's own state is carried");
        state = self.sampler.step(clock, state, noise);
        let own = state.x;
        state.carried.push(own);
        // On the way, figures show the straight bridge, where noise and samples are about equally wide on every path.
        let leg = self.course.leg(clock);
        let shown = if leg.is_last { own } else { own.sum([own.times(leg.to.bridge_scale().recip(), 1.0)]) };
        state.x = self.to_data(shown);
        state
    }
}

/// The field that a sampler calls: the network's own output, in standard units and at the schedule's own time.
pub(crate) struct NetworkOutput<'f> {
    pub network: &'f dyn Field,
    /// Whether the sampler needs normals, which it scales by itself.
    pub is_stochastic: bool,
}

impl<T: Real> Field<T> for NetworkOutput<'_> {
    fn dimension(&self) -> usize {
        self.network.dimension()
    }

    /// A fitted sampler's large weights cancel, which f32 would not survive.
    fn in_f64(&self) -> Option<&dyn Field<f64>> {
        Some(self)
    }

    fn noises(&self) -> usize {
        if self.is_stochastic { self.network.dimension() } else { 0 }
    }

    fn has_additive_noise(&self) -> bool {
        true
    }

    fn drift(&self, t: f64, x: ArrayView2<T>, mut out: ArrayViewMut2<T>) -> FieldResult {
        let mut output = Array2::zeros(x.dim());
        self.network.drift(t, x.mapv(T::widen).view(), output.view_mut())?;
        out.zip_mut_with(&output, |out, &value| *out = T::narrow(value));
        Ok(())
    }
}
