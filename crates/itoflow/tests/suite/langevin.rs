//! The ready models, the mixing verdict and glimpses.

use std::sync::Arc;

use itoflow::ndarray::{Axis, array, s};
use itoflow::{Brownian, Gaussian, GlimpseRequest, Langevin, LogDensity, Mixing, Mixture, OrnsteinUhlenbeck, Save};

fn judge(langevin: Langevin, to: f64, steps: u64) -> Mixing {
    langevin.mixing(&langevin.simulate::<f64>().to(to).steps(steps).run().unwrap()).unwrap().remove(0)
}

#[test]
fn ready_models_have_their_closed_form_moments() {
    let brownian = Brownian { sigma: 1.5, start: 1.0 };
    let ou = OrnsteinUhlenbeck { theta: 0.7, sigma: 1.5, start: 2.0 };
    for (model, mean, var) in
        [(brownian.model(), brownian.mean(1.0), brownian.variance(1.0)), (ou.model(), ou.mean(1.0), ou.variance(1.0))]
    {
        let x = model.unwrap().simulate().to(1.0).steps(500).paths(100_000).run().unwrap().last("x").unwrap();
        assert!((x.mean - mean).abs() < 5.0 * x.stderr && (x.var / var - 1.0).abs() < 0.025);
    }
}

#[test]
fn langevin_toward_a_gaussian_has_its_closed_form_moments() {
    let target = Mixture::from(Gaussian::new(&[1.0, -2.0], &array![[1.0, 0.8], [0.8, 2.0]]).unwrap());
    let langevin = Langevin::starting_from(Arc::new(target), 1.3, Some(3.0), Some(2.0)).unwrap();
    let solution = langevin.simulate::<f64>().to(1.0).steps(500).paths(100_000).solve().unwrap();
    let (mean, covariance) = langevin.moments(1.0).unwrap();
    let centred = &solution.last() - &mean;
    assert!(centred.mean_axis(Axis(0)).unwrap().iter().all(|gap| gap.abs() < 0.03));
    assert!((centred.t().dot(&centred) / 1e5 - covariance).iter().all(|gap| gap.abs() < 0.06));
}

#[test]
fn the_verdict_tells_mixed_from_unmixed() {
    let mixed = judge(Langevin::new(crate::densities::tilted(), 2.0).unwrap(), 40.0, 8000);
    assert!(mixed.mixed && mixed.bias.is_none() && (mixed.modes[0].share - 0.3).abs() < 0.02, "{mixed:?}");

    let scattered =
        Langevin::starting_from(Arc::new(Mixture::named("scattered-five").unwrap()), 0.6, Some(0.0), Some(4.5));
    assert!(judge(scattered.unwrap(), 5.0, 500).reasons[0].contains("holds a share"));
    let typed = |text| Langevin::new(LogDensity::parse(text).unwrap(), 1.0).unwrap();
    assert!(judge(typed("-12*(x^2 - 1)^2; start x ~ uniform(-1, 1.5)"), 10.0, 2000).reasons[0].contains("remember"));
    assert!(judge(typed("-x^2/2; start x = 1000"), 20.0, 1000).reasons[0].contains("still changing"));
    assert!(judge(typed("sigma = 2; -(x/sigma)^2/2"), 100.0, 1000).mixed);

    let coarse = judge(Langevin::new(Mixture::equal(&[[0.0]], 1.0).unwrap(), 1.0).unwrap(), 40.0, 40);
    assert!(coarse.bias.unwrap().contains("take more steps"));
}

#[test]
fn a_glimpse_holds_the_runs_own_paths_and_changes_nothing() {
    let model = OrnsteinUhlenbeck { theta: 0.7, sigma: 1.5, start: 2.0 }.model().unwrap();
    let run =
        model.simulate().to(1.0).steps(20).paths(700).sweep("theta", [1.0, 2.0, 3.0]).spread("x0", [1.0, 2.0, 3.0]);
    let request = GlimpseRequest { paths: 300, times: 5, groups: 2, quantities: vec![0] };
    let report = run.clone().glimpse("test", request).run().unwrap();
    let all = run.save(Save::Every(5)).solve().unwrap();
    let values = &report.glimpse("test").unwrap().values;
    assert_eq!(values.slice(s![0, .., .., ..]), all.states.slice(s![.., ..300, ..]));
    assert_eq!(values.slice(s![1, .., .., ..]), all.states.slice(s![.., 1400..1700, ..]));
    assert_eq!(values.slice(s![1, 0, ..4, 0]), array![1.0, 2.0, 3.0, 1.0]);
    assert_eq!(report.groups[2].at(0), all.report.groups[2].at(4));
}
