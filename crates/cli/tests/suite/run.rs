//! `itoflow run` as a process: its flags, its streams and its exit status.

use std::process::Stdio;

use crate::common::{command, json, look_up, names_in, stderr, stdout};

const OU: [&str; 2] = ["run", "examples/ou.sde"];

#[test]
fn the_table_resolves_a_spread_far_from_zero() {
    let table = stdout(&["run", "dx = dW; start x = 1e8"], "--to 1 --steps 4 --paths 1e5");
    assert!(table.starts_with("euler, 4 steps, 4 evaluations, 100,000 paths, seed 0, f64"), "{table}");
    for text in [" ± 0.007 ", "kurtosis", " 99999997.6", " 100000002.3"] {
        assert!(table.contains(text), "{text} in {table}");
    }
    assert!(stdout(&OU, "--to 1 --steps 100 --save all").contains("21 of 101 saved times"));
}

#[test]
fn the_table_names_the_source_of_each_error_and_stops_at_its_digits() {
    let coarse = stdout(&["run", "dx = -x*dt + dW; start x = 0; observe sq = x^2"], "--to 10 --steps 10");
    let row = |name: &str| coarse.lines().find(|line| line.starts_with(&format!("10  {name} "))).unwrap();
    assert!(coarse.contains("mean ± error") && row("x").contains("sampling"), "{coarse}");
    assert!(row("sq").contains(" 1.0 ± 0.9 ") && row("sq").contains("the steps"), "{coarse}");

    // Euler's ten steps give 0.3487 for 0.3679.
    let single = stdout(&["run", "x' = -x; start x = 1"], "--to 1 --steps 10 --method euler");
    assert!(single.contains(" 0.349 ± 0.0") || single.contains(" 0.35 ± 0.04"), "{single}");
    assert!(single.contains("the global error, mostly from the steps"), "{single}");
}

#[test]
fn a_withheld_error_is_null_with_a_warning_and_leaves_no_digit() {
    let chaos = ["run", "examples/lorenz.sde"];
    let result = json(&chaos, "--to 100 --save 1,100");
    assert!(look_up(&result, "stats.x.error[0]") < 1e-5 && result["stats"]["x"]["error"][1].is_null());
    let warning = result["warnings"][0].as_str().unwrap();
    assert!(warning.contains("at t = 100") && warning.contains("\nhelp: "), "{warning}");

    let output = command(&chaos, "--to 100").output().unwrap();
    assert!(output.status.success() && stderr(&output).contains(warning));
    let table = String::from_utf8(output.stdout).unwrap();
    let row = table.lines().find(|line| line.starts_with("100 ")).unwrap();
    assert!(row.split_whitespace().skip(1).all(|cell| cell == "?"), "{table}");
}

#[test]
fn every_swept_value_that_is_shown_has_an_error() {
    let model = ["run", "k = 1; x' = -k*x; start x = 1"];
    let flags = "--to 1 --steps 10 --method euler --sweep k=1:2:5000";
    assert_eq!(stdout(&model, flags).matches(" ± ").count(), 51);
    for group in json(&model, flags)["sweep"].as_array().unwrap() {
        let miss = look_up(group, "stats.x.mean[0]") - (-look_up(group, "params.k")).exp();
        assert!((1.0..2.5).contains(&(look_up(group, "stats.x.error[0]") / miss.abs())), "{group}");
    }
}

#[test]
fn values_may_be_negative_and_counts_may_have_exponents() {
    let model = ["run", "a = 1; x' = a; start x = 0"];
    for flags in ["--from -1 --to -3e0 --steps 1e1", "--grid -1,-1.5,-3", "--from=-1 --to −3 --dt 0.3 --save -2,-3"] {
        assert!((look_up(&json(&model, &format!("{flags} --set a=-2.5")), "stats.x.mean[-1]") - 5.0).abs() < 1e-14);
    }
}

#[test]
fn a_sweep_reports_each_value() {
    let result =
        json(&["run", "a = 1; b = 0; x' = a + b; start x = 0"], "--to 1 --steps 1 --sweep a=-1:1:5 --sweep b=0,10");
    assert_eq!(result["sweep"].as_array().unwrap().len(), 10);
    assert_eq!(
        ["params.a", "params.b", "stats.x.mean[0]"].map(|what| look_up(&result["sweep"][3], what)),
        [-0.5, 10.0, 9.5]
    );
}

#[test]
fn a_result_can_start_the_next_run() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["out.csv", "out.npy"] {
        let path = folder.path().join(name);
        let first =
            json(&["run", "examples/heston.sde", "--out", path.to_str().unwrap()], "--to 1 --steps 10 --paths 500");
        let second =
            json(&["run", "v' = 0; S' = 0; observe call = 0", "--start", path.to_str().unwrap()], "--to 1 --steps 1");
        // A CSV names its columns, and an array has only their order.
        assert_eq!(first["stats"]["S"], second["stats"][if name == "out.csv" { "S" } else { "v" }]);
    }
}

#[test]
fn bad_input_exits_with_2_and_a_remedy() {
    let refused = [
        ("examples/none.sde --to 1 --steps 1", "could not read examples/none.sde"),
        ("examples --to 1 --steps 1", "could not read"),
        ("examples/lorenz.sde --to 1 --method rk4", "--steps N"),
        ("examples/ou.sde --steps 1", "--to"),
        ("examples/ou.sde --to 1 --steps 1 --dt 0.1", "cannot be used with"),
        ("examples/ou.sde --to 1 --steps 1.5", "whole number"),
        ("examples/ou.sde --to nan --steps 1", "finite"),
        ("examples/ou.sde --to 1 --steps 1 --method eular", "did you mean `euler`"),
        ("examples/ou.sde --to 1 --steps 1 --method rk4", "use euler"),
        ("examples/ou.sde --to 1 --steps 1 --sweep theta=0:1", "three parts"),
        ("examples/ou.sde --to 1 --steps 1 --save sometimes", "every:K"),
        ("examples/ou.sde --to 2 --grid 0,1", "needs no --from or --to"),
    ];
    for (flags, said) in refused {
        let output = command(&["run"], flags).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{flags}");
        assert!(output.stdout.is_empty(), "{flags}");
        assert!(stderr(&output).contains(said), "{flags}: {}", stderr(&output));
    }
}

#[test]
fn the_environment_forces_a_back_end() {
    let forced = |name| command(&OU, "--to 1 --steps 1 --json").env("ITOFLOW_BACKEND", name).output().unwrap();
    assert!(String::from_utf8(forced("portable").stdout).unwrap().contains(r#""backend":"portable""#));
    assert!(forced("z80").status.code() == Some(2) && stderr(&forced("z80")).contains("portable"));
}

#[test]
fn failed_paths_exit_with_3_and_the_results_are_still_written() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    let model = ["run", "x' = sqrt(x); start x = -1", "--out", file.path().to_str().unwrap()];
    let output = command(&model, "--to 1 --steps 1 --json").output().unwrap();
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.code() == Some(3) && result["stats"]["x"]["mean"][0].is_null());
    assert!(stderr(&output).contains("^^^^^^^") && result["warnings"][0].as_str().unwrap().contains("sqrt(-1)"));
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "t,path,x\n1.0,0,NaN\n");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command(&OU, "--to 1 --steps 5000 --paths 10 --save all --json")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

/// A limit on the size of files fails a write as a full disk does, and needs no privileges.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_no_file_and_leaves_no_other() {
    for (flag, name) in [("--out", "a.npy"), ("--out", "a.npz"), ("--out", "a.csv"), ("--plot", "a.png")] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, "old").unwrap();
        let script =
            format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" run 'dx = dW; start x = 0' --to 1 --steps 9 {flag} \"$1\"");
        let output = std::process::Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_itoflow")])
            .arg(&path)
            .output()
            .unwrap();
        assert!(output.status.code() == Some(1) && stderr(&output).contains("could not write"), "{}", stderr(&output));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(names_in(folder.path()), [name]);
    }
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = command(&OU, "--to 1 --steps 9").stdout(full).output().unwrap();
    assert!(output.status.code() == Some(1) && stderr(&output).contains("standard output"));
}

#[cfg(target_os = "linux")]
#[test]
fn statistics_of_many_paths_fit_in_100_mb() {
    // Keeping these paths would take 800 MB.
    let script = format!(
        "ulimit -d 100000; exec {} run 'dx = dW; start x = 0' --to 1 --steps 1 --paths 1e8 --threads 2",
        env!("CARGO_BIN_EXE_itoflow")
    );
    let output = std::process::Command::new("sh").arg("-c").arg(script).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
}
