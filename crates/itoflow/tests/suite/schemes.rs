//! A scheme from outside the crate runs wherever the built-in ones do.

use itoflow::ndarray::{ArrayView2, ArrayViewMut2, array};
use itoflow::scheme::{Clock, Extent, Needs, Noise, Scheme, State, Value};
use itoflow::{Field, FieldResult, Model, Save, Simulation};

/// Adams and Bashforth's method with two steps, which carries its last slope.
pub struct Adams;

impl Scheme for Adams {
    fn name(&self) -> &str {
        "adams"
    }

    fn order(&self) -> u32 {
        2
    }

    fn evaluations_per_step(&self) -> u64 {
        1
    }

    fn needs(&self) -> Needs {
        Needs { carried: vec![Extent::EachState], ..Needs::default() }
    }

    fn begin<'a>(&self, t: Value<'a>, x: Value<'a>) -> Vec<Value<'a>> {
        vec![x.drift(t)]
    }

    fn step<'a>(&self, clock: Clock<'a>, state: State<Value<'a>>, _: Option<Noise<'a>>) -> State<Value<'a>> {
        let slope = state.x.drift(clock.start);
        let terms = [slope.times(1.5, clock.step), state.carried[0].times(-0.5, clock.step)];
        State { carried: vec![slope], ..state.moved_by(terms) }
    }
}

struct Spring;

impl Field for Spring {
    fn dimension(&self) -> usize {
        2
    }

    fn drift(&self, _: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.assign(&x.dot(&array![[0.0, -1.0], [1.0, 0.0]]));
        Ok(())
    }
}

#[test]
fn a_scheme_with_a_memory_has_its_order_compiled_and_on_a_field() {
    let start = array![[1.0, 0.0]];
    let compiled = Model::parse("x' = v; v' = -x").unwrap().simulate();
    for run in [compiled, Spring.simulate()] {
        let run: Simulation = run.start(&start).to(1.0).scheme(&Adams).save(Save::Every(3));
        let [coarse, fine] = [1000, 2000].map(|steps| run.clone().steps(steps).solve().unwrap());
        let [coarse_error, fine_error] = [&coarse, &fine].map(|solution| solution.last()[[0, 0]] - 1f64.cos());
        assert!((coarse_error / fine_error - 4.0).abs() < 0.05, "{coarse_error} and {fine_error}");
        assert_eq!(fine.report.method_name(), "adams");
        assert_eq!(fine.report.nfe, 2000.0);
    }
}
