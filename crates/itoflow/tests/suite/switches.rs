//! With default settings no step passes over a switch, a pulse or a thin feature. Right values are closed forms, unless
//! SciPy is named.

use std::f64::consts::{LN_2, PI};

use itoflow::ndarray::{ArrayView2, ArrayViewMut2, array};
use itoflow::{Field, FieldResult, Method, Model, Report, Save, Simulation, Stream};

/// A model, its end time, and the right mean of `x`, or of the stopping time if it has one.
struct Known(&'static str, f64, f64);

impl Known {
    fn run<'a>(&self) -> Simulation<'a> {
        Model::parse(self.0).unwrap().simulate().to(self.1)
    }
}

fn headline(report: &Report) -> itoflow::Summary {
    report.last("stop_time").or_else(|_| report.last("x")).unwrap()
}

/// Each is right to `tolerance`, relative to 1 or to its size, with both pairs and within so many steps.
fn assert_odes(models: &[Known], tolerance: f64, most_steps: f64) {
    let mut faults = Vec::new();
    for known @ Known(text, _, right) in models {
        for method in [Method::Tsit5, Method::Dop853] {
            let report = known.run().method(method).run().unwrap();
            let got = headline(&report).mean;
            let is_right = (got - right).abs() <= tolerance * right.abs().max(1.0);
            if !is_right || report.steps > most_steps {
                faults.push(format!("{method}, {text}: {got} for {right}, in {} steps", report.steps));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_switch_in_time_is_stepped_to() {
    let models = [
        Known("x' = 100*(t - 12*floor(t/12) < 1); start x = 0", 672.0, 5600.0),
        Known("x' = 1e6*(t > 500)*(t < 500.000001); start x = 0", 1000.0, 1.0),
        Known("x' = where(abs(t - 37) < 1e-3, 500, 0); start x = 0", 1000.0, 1.0),
        Known("x' = max(0, 1 - 1000*abs(t - 37))*1000; start x = 0", 1000.0, 1.0),
        Known("x' = (sign(t - 7) - sign(t - 7.001))*500; start x = 0", 100.0, 1.0),
        Known("x' = min(max(t - 50, 0), max(50.02 - t, 0))*1e4; start x = 0", 100.0, 1.0),
        Known("x' = sin(2*pi*t) > cos(0.01*pi); start x = 0", 100.0, 1.0),
        Known("x' = (sin(t) > 0.5)*(sin(t) < 0.5001); start x = 0", 100.0 * PI, 100.0 * (0.5001f64.asin() - PI / 6.0)),
        Known("x' = (t - 30)^2 < 1e-6; start x = 0", 100.0, 2e-3),
        Known("x' = (floor(t) == 613); start x = 0", 2000.0, 1.0),
        Known("x' = floor(t); start x = 0", -100.5, 5050.0 + 50.5),
        Known("x' = (t > 0)*(t <= 1e-3); start x = 0", 1000.0, 1e-3),
        Known("c' = 2; x' = 100*(c - 10*floor(c/10) < 0.02); start c = 5; start x = 0", 100.0, 20.0),
        Known(
            "c' = -c; x' = 1000*(c < 0.5)*(c > 0.499); start c = 1; start x = 0",
            50.0,
            1000.0 * (0.5f64 / 0.499).ln(),
        ),
        Known("x' = where(t < 1, sqrt(1 - t), 0); start x = 0", 2.0, 2.0 / 3.0),
        Known("x' = 1 - 2*(t > 1 + 1e-9); start x = 0", 1.0, 1.0),
    ];
    assert_odes(&models, 1e-7, 3000.0);
}

#[test]
fn smooth_pulses_and_thin_features_are_resolved() {
    let root_pi = PI.sqrt();
    let models = [
        Known("w = sqrt(pi)/0.1*exp(-((t - 370)/0.05)^2); a' = -w*x; x' = w*a; start a = 1; start x = 0", 1000.0, 1.0),
        Known("x' = 1e4*exp(-1e8*(t - 5)^2); start x = 1", 1e4, 1.0 + root_pi),
        Known("x' = 2^(-(100*(t - 70))^2)*100; start x = 1", 200.0, 1.0 + root_pi / LN_2.sqrt()),
        Known("x' = 50*(tanh(1000*(t - 61)) - tanh(1000*(t - 61.01))); start x = 1", 300.0, 2.0),
        Known("x' = 100/(1 + ((t - 61)/0.01)^8); start x = 1", 300.0, 1.0 + PI / 4.0 / (PI / 8.0).sin()),
        Known("x' = 1e-9/(1e-18 + (t - 0.3)^2); start x = 1", 1.0, 1.0 + PI),
        // A train of 100 pulses, each of area e^-1000 I₀(1000).
        Known("x' = exp(1000*(cos(2*pi*t) - 1)); start x = 1", 100.0, 2.2617240455891),
        // Each has the area C(1000, 500) / 2^1000.
        Known("x' = sin(pi*t)^1000; start x = 1", 100.0, 3.5225018178361),
        Known("c' = 1; x' = 100*exp(-(100*(c - 40))^2); start c = 0; start x = 1", 100.0, 1.0 + root_pi),
        // SciPy, with a cap on its steps.
        Known("x' = v; v' = -grad(2*exp(-((x - 40)/0.5)^2), x); start x = 0; start v = 1", 100.0, -20.6524153),
        Known("x' = 1 - 0.99*(abs(x - 40) < 0.005); start x = 0", 100.0, 100.0 - 0.99),
    ];
    assert_odes(&models, 5e-6, 30_000.0);
}

#[test]
fn rational_bells_and_steep_walls_are_resolved() {
    let models = [
        Known("u = (t - 371.3)/0.01; x' = 1 + 100/(1 + u^2 + u^4); start x = 0", 1000.0, 1000.0 + PI / 3f64.sqrt()),
        Known(
            "a' = 1; b' = 0.5; x' = 1 + 100/(1 + ((a - 40)^2 + (b - 20)^2)/1e-4)^3; start a = 0; start b = 0; start x = 0",
            100.0,
            100.0 + 0.375 * PI / 1.25f64.sqrt(),
        ),
        // Each particle comes back at the speed with which it left, which is `x`.
        Known("q' = x; r = 30 - q; x' = -grad(4*((0.01/r)^12 - (0.01/r)^6), q); start q = 0; start x = 1", 100.0, -1.0),
        Known("q' = x; x' = -grad((0.1/(q - 30))^12, q); start q = 0; start x = 1", 100.0, -1.0),
        Known("n = 9; q' = x; x' = -1e-20/(30 - q)^n; start q = 0; start x = 1", 100.0, -1.0),
        Known(
            "q' = x; p' = 0; x' = 1e-20*(q - 30)/((q - 30)^2 + p^2)^5; start q = 0; start p = 0; start x = 1",
            100.0,
            -1.0,
        ),
        // A Hill function's pole does no harm, even where the path starts.
        Known("c' = 1; x' = 1/(1 + (1/c)^4); start c = 0; start x = 0", 100.0, 100.0 - PI / 8f64.sqrt() + 1e-6 / 3.0),
    ];
    assert_odes(&models, 5e-6, 3000.0);
}

#[test]
fn a_path_that_comes_to_a_standstill_fails_soon() {
    let report = Known("x' = -1/x; start x = 1", 5.0, f64::NAN).run().run().unwrap();
    let failure = report.first_failure.unwrap();
    assert!((failure.time - 0.5).abs() < 1e-3 && report.steps < 1e6, "{} steps: {failure}", report.steps);
}

#[test]
fn equations_with_no_value_at_the_start_are_not_said_to_overflow() {
    let failure = Known("x' = sin(t)/t; start x = 0", 5.0, f64::NAN).run().run().unwrap().first_failure.unwrap();
    assert!(failure.to_string().contains("at t = 0: the equations have no finite value"), "{failure}");
}

#[test]
fn narrow_zones_and_grazes_stop_a_path() {
    let models = [
        Known("x' = 1; start x = 0; stop when abs(x - 40) <= 0.01", 100.0, 39.99),
        Known("x' = 1; start x = 0; stop when (x - 40)^2 <= 1e-8", 100.0, 39.9999),
        Known("x' = 1; y' = 1; start x = 0; start y = 0.01; stop when (x - 9)^2 + (y - 9)^2 <= 1e-4", 100.0, 8.99),
        Known("x' = v; v' = -x; start x = 0; start v = 1; stop when x >= 0.9999", 50.0, 0.9999f64.asin()),
        Known("x' = v; v' = -10; start x = 0; start v = 10; stop when x >= 4.999995", 50.0, 0.999),
        Known("x' = 1; start x = 0; stop when exp(-(100*(x - 40))^2) >= 0.5", 100.0, 40.0 - LN_2.sqrt() / 100.0),
        Known("x' = 1; start x = 0; stop when floor(x) >= 7", 100.0, 7.0),
    ];
    assert_odes(&models, 1e-6, 500.0);

    let near_miss = Known("x' = v; v' = -x; start x = 0; start v = 1; stop when x >= 1.000001", 50.0, f64::NAN);
    assert_eq!(near_miss.run().run().unwrap().stopped, 0);
    let wall = Known("x' = cos(t); start x = 0; reflect x <= 0.9999", 3.0, 3f64.sin() - 1e-4);
    assert_odes(&[wall], 1e-7, 500.0);
}

#[test]
fn a_path_slides_along_a_jump_that_holds_it() {
    let models = [
        Known("x' = -3*sign(x); start x = 2", 2.0, 0.0),
        Known("x' = -3*sign(x); start x = 0", 2.0, 0.0),
        Known("x' = 3*sign(x); start x = 2", -2.0, 0.0),
        Known("x' = sign(x); start x = 0", 2.0, 0.0),
        Known("x' = where(x > 1, -2, 1); start x = 0", 50.0, 1.0),
        Known("x' = (x < 1) - 3*(x > 1); start x = 0", 50.0, 1.0),
        Known("x' = 2.5 - floor(x); start x = 0", 50.0, 3.0),
        Known("x' = -5*sign(x - sin(t)); start x = 1", 10.0, 10f64.sin()),
        // It breaks away when the force passes the friction, at t = 1.
        Known("x' = t - sign(x); start x = 0", 3.0, 2.0),
        // So it does in a pulse, and comes to rest again.
        Known("x' = v; v' = 3*(t > 5)*(t < 5.01) - sign(v); start x = 0; start v = 0", 100.0, 3e-4),
        // A target that jumps has to be reached anew.
        Known("x' = -sign(x - 2*floor(t/10)); start x = 0", 11.0, 1.0),
        // Each half swing loses 2 of the amplitude, until the spring is weaker than the friction.
        Known("x' = v; v' = -x - sign(v); start x = 6.5; start v = 0", 30.0, -0.5),
        // A block on a block: the upper one sticks at t = 1/2, and then both stop at t = 2.
        Known(
            "x' = u; u' = -sign(u - v); v' = sign(u - v) - 0.5*sign(v); start x = 0; start u = 1; start v = 0",
            9.0,
            2.0 / 3.0,
        ),
        // Around a circle that attracts from both sides.
        Known("s = sign(x^2 + y^2 - 1); x' = -y - s*x; y' = x - s*y; start x = 2; start y = 0", 20.0, 20f64.cos()),
    ];
    assert_odes(&models, 1e-6, 1000.0);
}

#[test]
fn switches_may_differ_from_path_to_path() {
    let model = Model::parse("a = 1; w = 1; x' = (t > a)*(t < a + w)/w; start x = 0").unwrap();
    let draws = Stream(300).uniforms(1, 0..500, 2).unwrap();
    let starts = draws.column(0).mapv(|u| 900.0 * u);
    let widths = draws.column(1).mapv(|u| 10f64.powf(-4.0 * u));
    let run = model.simulate().to(1000.0).set_per_path("a", starts).set_per_path("w", widths);
    assert!(run.solve().unwrap().last().iter().all(|x| (x - 1.0).abs() < 1e-7));
}

#[test]
fn saving_changes_no_step_across_switches() {
    let run = Known("x' = 10*(t - floor(t) < 0.25) - sign(x); start x = 0", 10.0, f64::NAN).run();
    let all = run.clone().save(Save::All).solve().unwrap();
    assert_eq!(all.last(), run.solve().unwrap().last());
    for (time, x) in all.times.iter().zip(&all.states) {
        let right = 10.0 * (0.25 * time.floor() + time.fract().min(0.25)) - time;
        assert!((x - right).abs() < 1e-9, "{x} at {time}");
    }
}

#[test]
fn single_precision_finds_the_switches_too() {
    let doses = Model::parse("x' = 100*(t - 12*floor(t/12) < 1); v' = -3*sign(v); start x = 0; start v = 2").unwrap();
    let report = doses.simulate_as::<f32>().to(672.0).run().unwrap();
    assert!((report.last("x").unwrap().mean - 5600.0).abs() < 1.0, "{:?}", report.last("x"));
    assert!(report.last("v").unwrap().mean.abs() < 1e-5);
}

#[test]
fn an_sde_with_default_steps_misses_nothing() {
    let models = [
        Known("dx = 10*(t > 41.1)*(t < 41.2)*dt + 0.01*dW; start x = 0", 100.0, 1.0),
        Known("dx = 0.002*cos(2*pi*t)*x*dt + 0.01*x*dW; start x = 1", 200.0, 1.0),
        Known("dx = (-0.1*x + where(t - floor(t) < 0.1, 10, 0))*dt + 0.1*x*dW; start x = 0", 50.0, 9.491644),
        Known("dx = -100*(abs(t - 41.3) < 0.01)*x*dt + 0.01*x*dW; start x = 1", 100.0, (-2f64).exp()),
        Known("dx = 100*exp(-(100*(t - 41.3))^2)*dt + 0.01*dW; start x = 0", 100.0, PI.sqrt()),
        Known("dy = 10*(abs(t - 41.3) < 0.005)*dW; start y = 0; observe x = y^2", 100.0, 1.0),
        Known("c' = 1; dx = 100*(c > 50)*(c < 50.01)*dt + 0.01*dW; start c ~ uniform(0, 9); start x = 0", 100.0, 1.0),
        Known(
            "dx = v*dt; dv = -grad(2*exp(-((x - 40.3)/0.05)^2), x)*dt + 1e-4*dW; start x = 0; start v = 1",
            100.0,
            -19.4652,
        ),
        Known("x' = 1; dy = dW; start x = 0; start y = 0; stop when abs(x - 40.3) <= 0.01", 100.0, 40.29),
        Known("dx = dt + 0.3*dW; start x = 0; stop when abs(x - 10) <= 0.001", 100.0, 9.999),
    ];
    let mut faults = Vec::new();
    for known @ Known(text, _, right) in &models {
        let report = known.run().paths(4000).run().unwrap();
        let x = headline(&report);
        if (x.mean - right).abs() > 4.5 * x.stderr + 1e-9 || x.count < 4000 {
            faults.push(format!("{text}: {} ± {} for {right}, with {:?}", x.mean, x.stderr, report.choice));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_thin_zone_in_a_noisy_state_is_found() {
    for zone in ["5*(abs(y - 37.3) < 0.1)", "max(0, 10 - 100*abs(y - 37.3))"] {
        let text = format!("dy = dt + 0.001*dW1; dx = {zone}*dt + 0.02*dW2; start y = 0; start x = 0");
        let x = headline(&Model::parse(&text).unwrap().simulate().to(100.0).paths(1000).run().unwrap());
        assert!((x.mean - 1.0).abs() < 0.03, "{text}: {x:?}");
    }
}

#[test]
fn cut_steps_keep_the_brownian_path() {
    let pulse = "a = 0.123; dx = 1000*(t > a)*(t < a + 0.001)*dt + dW; start x = 0";
    let run = Model::parse(pulse).unwrap().simulate().to(1.0).paths(3000).spread("a", [0.1234, 0.5678, 0.777]);
    let cut = run.solve().unwrap();
    assert!(cut.report.choice.as_ref().unwrap().cut.is_some());
    let plain = Model::parse("dx = dW; start x = 1").unwrap().simulate().to(1.0).paths(3000);
    let plain = plain.steps(cut.report.steps as u64).solve().unwrap();
    assert!(cut.last().iter().zip(plain.last()).all(|(a, b)| (a - b).abs() < 1e-9));
}

#[test]
fn a_model_that_whole_steps_serve_is_not_cut() {
    for text in [include_str!("../../../../examples/heston.sde"), "dx = (cos(t) - sin(x))*dt + dW; start x = 0"] {
        let report = Model::parse(text).unwrap().simulate().to(1.0).run().unwrap();
        assert!(report.choice.unwrap().cut.is_none(), "{text}");
    }
}

#[test]
fn an_sde_that_blows_up_is_run_and_says_so() {
    let report = Known("dx = x^2*dt + 0.1*dW; start x = 1", 2.0, f64::NAN).run().run().unwrap();
    assert!(report.failed > 9900 && report.steps <= 1600.0);
    assert!(report.first_failure.unwrap().to_string().contains("blow up"));
}

#[test]
fn a_noiseless_state_that_ends_at_zero_is_not_refused() {
    let report = Known("x' = cos(t); dy = y*dW/9; start x = 0; start y = 1", PI, 0.0).run().paths(500).run().unwrap();
    assert!(report.last("x").unwrap().mean.abs() < 1e-3, "{:?}", report.choice);
}

#[test]
fn single_precision_keeps_small_increments() {
    let sde = Model::parse("dx = 0.01*dt + 0.001*dW; start x = 1e4").unwrap().simulate_as::<f32>().to(1.0);
    let ode =
        Model::parse("x' = 0.01; y' = cos(500*t); start x = 1e4; start y = 1").unwrap().simulate_as::<f32>().to(1.0);
    for run in [sde.clone(), sde.steps(10_000).paths(100), ode.clone(), ode.steps(10_000)] {
        assert!((run.run().unwrap().last("x").unwrap().mean - 10_000.01).abs() < 1e-3);
    }
}

#[test]
fn an_observable_may_be_undefined_at_the_start_alone() {
    let run = |observable: &str| {
        let model = Model::parse(&format!("dx = dW; I' = x; start x = 0; start I = 0; observe o = {observable}"));
        model.unwrap().simulate().to(1.0).paths(300).save(Save::All).run().unwrap()
    };
    let average = run("I/t");
    assert_eq!(average.failed, 0);
    assert_eq!(average.series("o").unwrap()[0].count, 0);
    assert_eq!(run("I/(t - 0.5)").failed, 300);
}

/// `x' = f(t, x)`.
struct Opaque(fn(f64, f64) -> f64);

impl Field for Opaque {
    fn dimension(&self) -> usize {
        1
    }

    fn drift(&self, t: f64, x: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
        out.zip_mut_with(&x, |out, &x| *out = self.0(t, x));
        Ok(())
    }
}

#[test]
fn an_opaque_field_has_capped_steps_and_a_tolerance_for_its_present_size() {
    let end = |field: Opaque, to: f64| {
        let start = array![[1.0]];
        let report = field.simulate().start(&start).to(to).run().unwrap();
        assert!(report.steps < 10_000.0, "{} steps", report.steps);
        report.last("x1").unwrap().mean
    };
    let pulse = end(Opaque(|t, x| 50.0 * f64::from(t > 0.6 && t < 0.62) - x), 1.0);
    assert!((pulse - 1.044948).abs() < 1e-5);
    assert!((end(Opaque(|t, x| (t - 12.0) * x), 24.0) - 1.0).abs() < 1e-5);
    // Near zero these slopes are all rounding.
    assert!(end(Opaque(|_, x| 1.0 - x.exp()), 100.0).abs() < 1e-14);
    assert!(end(Opaque(|t, x| (t.sin() - x) - t.sin()), 100.0).abs() < 1e-14);
}
