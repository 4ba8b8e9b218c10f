//! The language: what texts mean, and what their errors say.

use itoflow_graph::{Builder, Equations, Input, Node, parse};
use proptest::prelude::*;

use crate::support::seeded;

fn value(equations: &Equations, node: Node, states: &[f64], noises: &[f64]) -> f64 {
    let input = |input| match input {
        Input::State(k) => states[k as usize],
        Input::Noise(k) => noises.get(k as usize).copied().unwrap_or(0.0),
        _ => 0.25,
    };
    equations.graph.evaluate(input, |_, value| value)[node.index()]
}

/// The expression at t = 0.25 and these x and y.
pub fn at(expression: &str, x: f64, y: f64) -> f64 {
    let equations = parse(&format!("x' = {expression}\ny' = 0")).unwrap_or_else(|error| panic!("{error}"));
    value(&equations, equations.states[0].drift, &[x, y], &[])
}

#[test]
fn expressions_mean_what_they_do_on_paper() {
    let cases = [
        ("-x^2", -9.0),
        ("2^3^2", 512.0),
        ("2**-1", 0.5),
        ("x - y - 1", 0.0),
        ("12/x/y", 2.0),
        ("1 + x*y^2", 13.0),
        ("(x > y) + (x <= y) + (x == 3) + (x != 3) + (x >= 3)", 3.0),
        ("1 + x < y*3", 1.0),
        ("min(x, y, 5) + max(x, y)", 5.0),
        ("where(x < 0, sqrt(-x), t)", 0.25),
        ("sign(-x) + floor(-0.5) + abs(-y) + pow(y, x)", 8.0),
        ("logsumexp(1000, 1000) - log(2)", 1000.0),
        ("exp(logsumexp(log(0*x), log(0*y)))", 0.0),
        ("atan2(0, -x)/pi", 1.0),
        (".5 + 5. + 1e1 + 1E-1*10", 16.5),
        ("−x × y · 2e−1*5", -6.0),
        ("x +  # goes on\n y", 5.0),
        ("max(x,\r\n y\n)", 3.0),
        ("a; a = θ*b; b = θ + 1; θ = 2", 6.0),
    ];
    for (expression, right) in cases {
        assert!((at(expression, 3.0, 2.0) - right).abs() < 1e-12, "{expression}");
    }
}

#[test]
fn an_sde_splits_into_drift_and_noise_however_it_is_grouped() {
    let text = "\u{feff}dy = 2*dx - where(x > 0, dW10, 0)
                shock = 3*dW2 + dW10
                dx = x*(5*dt - shock)/2
                delta = 2
                dWealth = dW2";
    let equations = parse(text).unwrap();
    assert_eq!(equations.states.iter().map(|state| &state.name[..]).collect::<Vec<_>>(), ["y", "x", "Wealth"]);
    assert_eq!(equations.noises, ["dW2", "dW10"]);
    assert_eq!(equations.parameters[0].name, "delta");
    let at = |node| value(&equations, node, &[0.0, 4.0, 0.0], &[1.0, 10.0]);
    let parts: Vec<_> = equations.states.iter().map(|state| (at(state.drift), at(state.noise.unwrap()))).collect();
    assert_eq!(parts, [(20.0, -62.0), (10.0, -26.0), (0.0, 1.0)]);
}

#[test]
fn derivatives_are_exact_and_untaken_branches_spoil_none() {
    let cases = [
        ("grad(x^3*y, x)", 6.0),
        ("grad(grad(x^3*y, x), y)", 3.0),
        ("grad(where(x > 0, sqrt(x), -x), x)", -1.0),
        ("grad(sqrt(max(x, 0)) + y*x, x)", 2.0),
        ("grad(where(x > 0, log(x), where(y > 5, sqrt(x), x*x)), x)", -2.0),
        ("grad(grad(where(x > 0, sqrt(x), x^3), x), x)", -6.0),
        ("grad(logsumexp(-1e6*x^2, -1e6*(x - 5)^2), x)", 2e6),
        ("grad(a*b + t^2, a) + grad(t^2, t); a = 3; b = 2*a", 12.5),
        ("grad(r + x^2, r); r = x^2", 1.0),
        ("grad(y, x)", 0.0),
    ];
    for (expression, right) in cases {
        assert_eq!(at(expression, -1.0, 2.0), right, "{expression}");
    }
}

#[test]
fn errors_point_at_the_spot_and_suggest_the_fix() {
    let cases = [
        ("theta = 1; x' = -thta*x", "thta", "did you mean `theta`"),
        ("dx = -x + dW", "-x", "multiply a drift by dt"),
        ("dx = dW*dW", "dW*dW", "linear"),
        ("dx = sqrt(dt)*dW", "dt", "already carries"),
        ("x' = -x + 0*dW", "-x", "multiply a drift by dt"),
        ("x' = dW", "dW", "dx = a*dt + b*dW"),
        ("dx = dw", "dw", "named dW"),
        ("x' = 2x", "x", "write `*`"),
        ("x' = (x + 1", "(", "missing `)`"),
        ("x' = x)", ")", "remove it"),
        ("x' = ln(x)", "ln", "`log`"),
        ("x' = sqr(x)", "sqr", "did you mean `sqrt`"),
        ("x' = max(x)", "max(x)", "max(a, b, ...)"),
        ("x' = x²", "²", "x^2"),
        ("x' = 0 < x <= 1", "<=", "(a < x)*(x < b)"),
        ("x'' = -x", "'", "second-order"),
        ("dx/dt = -x", "/", "x' = ..."),
        ("x' = x\n + 1", "+", "end the previous"),
        ("a = b; b = a; x' = a", "a", "break the cycle"),
        ("a = 1; a = 2; x' = a", "a", "rename"),
        ("x' = 1; dx = dt", "dx", "rename"),
        ("x' = 1; x = 0", "x", "start x = ..."),
        ("dt = 0.1; x' = 1", "dt", "--dt"),
        ("dx = -x0; x0 = 1; start x = 1", "x", "has no dt or dW"),
        ("x' = 1; start x ~ gauss(0, 1)", "gauss(0, 1)", "normal(mean, sd)"),
        ("x' = 1; start x = 0; start x = 1", "x", "remove one"),
        ("x' = 1; strat x = 0", "strat", "did you mean `start`"),
        ("x' = grad(x, 2*x)", "grad(x, 2*x)", "name of a state"),
        ("x' = partial(x, 2*x)", "partial(x, 2*x)", "partial(x^2, x)"),
        ("x' = 1e999", "1e999", "1e308"),
    ];
    for (text, spot, help) in cases {
        let error = parse(text).unwrap_err();
        assert_eq!(&text[error.span.unwrap().range()], spot, "{error}");
        assert!(error.help.contains(help) && error.to_string().contains('^'), "{error}");
    }
    for wall in ["reflect x >= y*x", "reflect 2*x >= 0"] {
        assert!(parse(&format!("x' = 1; y' = 1; {wall}")).unwrap_err().message.contains("a wall has a state"));
    }
    parse("x' = 1; y' = 1; reflect x >= y; reflect y <= x").unwrap();
    assert!(parse("a = 1").unwrap_err().message.contains("no equations"));
    assert!(parse("x' = 1; y' = 1; start x = y; start y = x").unwrap_err().message.contains("depends on itself"));
}

#[test]
fn logsumexp_keeps_terms_far_below_the_largest() {
    let ulps = |got: f64, right: f64| got.to_bits().abs_diff(right.to_bits());
    assert!(ulps(at("logsumexp(0, -40)", 0.0, 0.0), 4.248354255291589e-18) <= 4);
    for count in [1, 2, 3, 7, 100, 1000] {
        let others = vec!["x"; count / 2].into_iter().chain(["y"]).chain(vec!["x"; count - count / 2]);
        let expression = format!("logsumexp({})", others.collect::<Vec<_>>().join(", "));
        for x in (0..160).map(|k| -0.37 * f64::from(k)).chain([-300.0, -700.0]) {
            let right = (count as f64 * x.exp()).ln_1p();
            assert!(ulps(at(&expression, x, 0.0), right) <= 4, "{count} terms of {x}");
        }
    }
    assert_eq!(at("logsumexp(x, y)", f64::INFINITY, 0.0), f64::INFINITY);
    assert_eq!(at("logsumexp(x, y)", -f64::INFINITY, -f64::INFINITY), -f64::INFINITY);
    assert_eq!(at("logsumexp(x, y)", -f64::INFINITY, 3.0), 3.0);
    assert!(at("logsumexp(x, y)", f64::NAN, 0.0).is_nan());
    assert!(ulps(at("grad(logsumexp(y, x), x)", -40.0, 0.0), 4.248354255291589e-18) <= 4);
    assert_eq!(at("grad(logsumexp(y, x), x)", 0.0, 0.0), 0.5);
}

#[test]
fn an_observable_refuses_grad_by_a_parameter_that_moves_the_states() {
    let dynamics = [
        "x' = -k*x",
        "dx = k*dW",
        "x' = 1; start x = k",
        "x' = 1; start x ~ normal(0, k)",
        "x' = 1; stop when x >= k",
        "x' = 1; reflect x <= k",
        "rate = 2*k; push = rate*t; x' = push",
    ];
    let observables = [
        "observe o = grad(x^2, k)",
        "a = grad(x^2, k); observe a",
        "a = grad(x^2, k); observe o = where(t > 1, 1 + exp(a), x)",
        "observe o = partial(x*grad(x^2, k), x) + grad(x, free)",
    ];
    for dynamics in dynamics {
        for observable in observables {
            let text = format!("k = 2; free = 3; {dynamics}; {observable}");
            let error = parse(&text).unwrap_err();
            assert_eq!(&text[error.span.unwrap().range()], "grad(x^2, k)", "{error}");
            assert!(error.help.contains("partial(..., k)") && error.to_string().contains("^^^"), "{error}");
            parse(&text.replace("grad(x^2, k)", "partial(x^2, k)")).unwrap();
        }
    }
    let m = Builder::new();
    let k = m.define("k", 2.0);
    let x = m.state("x");
    m.ode(x, -k * x);
    m.observe("o", 1.0 + x.grad(k));
    assert!(m.finish().unwrap_err().help.contains("partial"));
}

#[test]
fn derivatives_that_have_one_meaning_are_observed() {
    let cases = [
        ("observe o = partial(k*x^2, k)", 9.0),
        ("strike = 1; observe o = grad(x*strike, strike)", 3.0),
        ("twice = 2*k; observe o = grad(x*twice, twice)", 3.0),
        ("observe o = grad(k*x^2, x)", 12.0),
        ("observe o = grad(k^2*t, k)", 1.0),
        ("y' = grad(x, k); observe o = 0", 0.0),
        ("partial = 5; observe o = partial*partial(k*x, k)", 15.0),
    ];
    for (text, right) in cases {
        let equations = parse(&format!("k = 2; x' = -k*x; {text}")).unwrap();
        assert_eq!(value(&equations, equations.observables[0].value, &[3.0, 0.0], &[]), right, "{text}");
    }
}

#[test]
fn partial_is_not_a_reserved_word() {
    assert_eq!(parse("partial' = -partial").unwrap().states[0].name, "partial");
    assert_eq!(Builder::new().read_density("-partial^2 - x^2").unwrap().0.len(), 2);
}

#[test]
fn a_gradient_in_100_variables_costs_a_few_evaluations() {
    let m = Builder::new();
    let x: Vec<_> = (0..100).map(|k| m.state(&format!("x{k}"))).collect();
    let mut sum = m.constant(1.0);
    for pair in x.windows(2) {
        sum = sum + (pair[0] * pair[1]).sin() * pair[0].exp();
    }
    let density = sum.log();
    for &state in &x {
        m.ode(state, density.grad(state));
    }
    let equations = m.finish().unwrap();
    let gradient: Vec<_> = equations.states.iter().map(|state| state.drift).collect();
    assert!(equations.graph.reachable(&gradient).len() < 4 * equations.graph.reachable(&[density.node()]).len());
}

#[test]
fn mistakes_with_handles_are_errors() {
    let message = |write: fn(&Builder)| {
        let builder = Builder::new();
        write(&builder);
        builder.finish().unwrap_err().message
    };
    assert!(message(|m| m.start(m.state("x"), 1.0)).contains("no equation"));
    assert!(message(|m| m.ode(m.state("x") + 1.0, 1.0)).contains("only a state"));
    assert!(message(|m| m.ode(m.state("=cmd()"), 1.0)).contains("cannot be a name"));
    assert!(message(|m| m.ode(m.state("x"), Builder::new().time())).contains("another Builder"));
}

fn smooth_expression() -> impl Strategy<Value = String> {
    let leaf = prop::sample::select(vec!["x", "y", "0.7", "t"]).prop_map(String::from);
    let patterns = [
        "(A + B)",
        "(A - B)",
        "A*B",
        "(A)/(2 + sin(B))",
        "exp(tanh(A))",
        "log(2 + cos(A))",
        "sqrt(1 + (A)^2)",
        "tan(sin(A))",
        "(-A)",
        "atan2(A, 2 + sin(B))",
        "(2 + sin(A))^cos(B)",
        "logsumexp(A, B, x)",
        "abs(2 + sin(A))",
        "min(sin(A), 2)",
    ];
    leaf.prop_recursive(4, 20, 2, move |inner| {
        (prop::sample::select(patterns.to_vec()), inner.clone(), inner)
            .prop_map(|(pattern, a, b)| pattern.replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn gradients_match_finite_differences(f in smooth_expression(), x in -1.0..1.0, y in -1.0..1.0) {
        let difference = (at(&f, x + 1e-6, y) - at(&f, x - 1e-6, y)) / 2e-6;
        let exact = at(&format!("grad({f}, x)"), x, y);
        prop_assert!((exact - difference).abs() < 1e-6 * (1.0 + difference.abs()));
    }

    #[test]
    fn any_text_gives_a_model_or_an_error_with_a_remedy(
        text in r"(x'|dx|dy|a|start x|observe a|observe x)( = | ~ )?((x|a|dt|dW|dx|t|θ|1|0|2e|where|grad|normal|max)?[-+*/^(),;=<'\n#²é ]?){0,12}"
    ) {
        if let Err(error) = parse(&text) {
            prop_assert!(error.to_string().contains("help: "));
        }
    }
}
