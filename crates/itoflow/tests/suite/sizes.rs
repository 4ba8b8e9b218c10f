//! Runs at the extremes: one long path, thousands of states, and requests past the limits.

use itoflow::ndarray::{ArrayView2, ArrayViewMut2, array, s};
use itoflow::{Backend, Field, FieldResult, GlimpseRequest, Method, Model, Real, Save, Stream};

use crate::common::{backends, lines};
use crate::conformance::fingerprint;

fn refusal(text: &str, method: Method) -> String {
    let run = Model::parse(text).and_then(|model| model.simulate().to(1.0).steps(1).method(method).run());
    let error = run.unwrap_err();
    assert!(error.is_bad_input());
    error.to_string()
}

/// Two paths leave the kernel for each save, and one alone does not.
fn traced_path_is_the_first_of_two<T: Real>(text: &str, stride: u64, backends: &[Backend]) {
    let request = GlimpseRequest { paths: 1, times: 7, groups: 1, quantities: vec![0] };
    let run = Model::parse(text).unwrap().simulate_as::<T>().to(3.0).steps(5003).save(Save::Every(stride));
    for &backend in backends {
        let run = run.clone().backend(backend).glimpse("", request.clone());
        let [one, two] = [1, 2].map(|paths| run.clone().paths(paths).solve().unwrap());
        for (alone, among) in [(&one.states, &two.states), (&one.observables, &two.observables)] {
            assert_eq!(
                format!("{:?}", alone.iter().collect::<Vec<_>>()),
                format!("{:?}", among.slice(s![.., ..1, ..]).iter().collect::<Vec<_>>()),
                "{text}"
            );
        }
        let means = one.report.series("x").unwrap().into_iter().map(|summary| summary.mean);
        for (mean, state) in means.zip(one.states.slice(s![.., 0, 0])) {
            assert!(mean == state.widen() || (mean.is_nan() && state.is_nan()));
        }
        let seen = [&one, &two].map(|solution| {
            format!("{:?}", (&solution.report.glimpse("").unwrap().values, &solution.report.first_failure))
        });
        assert_eq!(seen[0], seen[1]);
    }
}

#[test]
fn a_path_saved_at_every_step_is_the_same_alone() {
    let backends = backends();
    for text in [
        "dx = (v - x^3)*dt + dW; dv = sin(t)*dt - x*dW2; start x = 1; start v = 0; observe e = sqrt(x^2 + t*v^2)",
        "x' = v; v' = -sin(x); start x = 1; start v = 0",
        "dx = -dt + dW; start x = 1; reflect x >= 0",
        "x' = -1; y' = sqrt(x); start x = 2; start y = 0",
        "x' = -1; start x = 2; observe root = sqrt(x)",
    ] {
        for stride in [1, 3] {
            traced_path_is_the_first_of_two::<f64>(text, stride, &backends);
            traced_path_is_the_first_of_two::<f32>(text, stride, &backends);
        }
    }
}

#[test]
fn few_paths_and_few_steps_get_the_same_noise_as_many() {
    let normals = Stream::BROWNIAN.normals(0, 0..64, 700).unwrap();
    let model = Model::parse("dx = dW; start x = 0").unwrap();
    for backend in backends() {
        for paths in [1, 2, 4, 5, 12, 13, 16, 17, 64] {
            for steps in [1, 2, 3, 700] {
                let solution =
                    model.simulate().to(steps as f64).steps(steps).paths(paths).backend(backend).solve().unwrap();
                for (end, row) in solution.last().iter().zip(normals.rows()) {
                    assert_eq!(*end, row.iter().take(steps as usize).sum::<f64>(), "{paths} paths, {steps} steps");
                }
            }
        }
    }
}

/// Work that grew with the square of the states would take minutes.
#[test]
fn twenty_thousand_noises_and_walls_compile() {
    let count = 20_000;
    let text = lines(count, |k| format!("dx{k} = 0.5*x{k}*dW{k}; start x{k} = 1; reflect x{k} >= -100"));
    let solution = Model::parse(&text).unwrap().simulate().to(1.0).steps(1).paths(1).method(Method::Milstein).solve();
    for (x, z) in solution.unwrap().last().iter().zip(Stream::BROWNIAN.normals(0, 0..1, count).unwrap()) {
        assert!((x - (1.0 + 0.5 * z + 0.125 * (z * z - 1.0))).abs() < 1e-12);
    }
}

#[test]
fn threads_that_share_one_block_change_no_bit() {
    let text = lines(100, |k| format!("dx{k} = (x{} - x{k}^3)*dt + dW{k}; start x{k} = 1", (k + 1) % 100));
    let run = Model::parse(&text).unwrap().simulate().to(1.0).steps(500).paths(200);
    let [alone, shared] = [1, 3].map(|threads| fingerprint(&run.clone().threads(threads).solve().unwrap()));
    assert!(alone == shared);
}

#[test]
fn a_field_may_wait_on_a_thread_pool_of_its_own() {
    struct Pooled(rayon::ThreadPool);
    impl Field for Pooled {
        fn dimension(&self) -> usize {
            1
        }

        fn drift(&self, _: f64, _: ArrayView2<f64>, mut out: ArrayViewMut2<f64>) -> FieldResult {
            self.0.install(|| out.fill(2.0));
            Ok(())
        }
    }
    let field = Pooled(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap());
    let start = array![[1.0]];
    let report = field.simulate().start(&start).paths(10_000_000).to(1.0).steps(1).method(Method::Euler).run().unwrap();
    let x = report.last("x1").unwrap();
    assert_eq!(x.count, 10_000_000);
    assert_eq!(x.min, 3.0);
    assert_eq!(x.max, 3.0);
}

#[test]
fn a_model_past_a_limit_is_refused() {
    let powers = format!("start x = 1; x' = 0{}", lines(8000, |k| format!(" + x^{k}.5e-3")).replace('\n', ""));
    let gradients = format!("x' = g99; g0 = sin(x)\n{}", lines(99, |k| format!("g{} = grad(g{k}*g{k}, x)", k + 1)));
    for (text, method, cause) in [
        ("#".repeat(17 << 20), Method::Euler, "16 MiB"),
        (format!("x' = x{}", "+x".repeat(1_000_000)), Method::Euler, "2000000 names, numbers and symbols"),
        (lines(100_001, |k| format!("x{k}' = 0")), Method::Euler, "100000 states"),
        (gradients, Method::Euler, "1000000 operations"),
        (powers, Method::Dop853, "instructions"),
    ] {
        assert!(refusal(&text, method).contains(cause), "{cause}");
    }
}

#[test]
fn a_result_too_large_for_memory_is_refused_before_the_pilot_runs() {
    // No pilot could choose this model's steps.
    let run = Model::parse("dx = -1e12*x*dt + dW; start x = 1").unwrap().simulate().to(1.0).paths(1 << 40);
    let error = run.save(Save::All).solve().unwrap_err();
    assert!(error.is_bad_input(), "{error}");
    assert!(error.to_string().contains("GB of memory"), "{error}");
}
