//! `--plot`, `langevin`, `density` and `demo`.

use crate::common::{command, json, look_up, stderr, stdout};

#[test]
fn every_kind_of_run_can_be_drawn_and_keeps_its_result() {
    let folder = tempfile::tempdir().unwrap();
    let runs: [(&[&str], &str); 9] = [
        (&["run", "examples/heston.sde"], "--paths 300"),
        (&["run", "examples/lorenz.sde"], "--to 0.01"),
        (&["run", "examples/ou.sde"], "--paths 30 --sweep theta=1:2:20"),
        (&["run", "examples/ou.sde"], "--paths 30 --sweep theta=1,2,3 --sweep sigma=0,1"),
        (&["run", "x' = 0; start x = 1e300"], "--from 3"),
        (&["run", "dx = sqrt(-1)*dW; dy = dt; start x = 0; start y = 0"], "--paths 200"),
        (&["langevin", "examples/mixture.json"], "--paths 200 --sweep sigma=1,2"),
        (&["langevin", "log(x) - x; start x = 1"], "--paths 200 --sigma 0.1"),
        (&["langevin", "-(x^2 + y^2 + z^2)"], "--paths 1 --dtype f32"),
    ];
    for (first, flags) in runs {
        let flags = format!("{flags} --steps 3 --json {}", if flags.contains("--to") { "" } else { "--to 1" });
        let mut plotting = command(first, &flags);
        for name in ["a.png", "a.svg", "a.gif"] {
            plotting.arg("--plot").arg(folder.path().join(name));
        }
        let [plain, plotted] = [command(first, &flags), plotting].map(|mut command| command.output().unwrap());
        let results =
            |output: &[u8]| String::from_utf8_lossy(output).split_once("\"times\"").map(|parts| parts.1.to_string());
        assert!(results(&plain.stdout).is_some(), "{}", stderr(&plain));
        assert_eq!(plain.status, plotted.status, "{}", stderr(&plotted));
        assert_eq!(results(&plain.stdout), results(&plotted.stdout));
        for (name, magic) in [("a.png", &b"\x89PNG"[..]), ("a.svg", b"<svg"), ("a.gif", b"GIF89a")] {
            let bytes = std::fs::read(folder.path().join(name)).unwrap();
            assert!(bytes.starts_with(magic) && bytes.len() > 2000);
            assert!(!bytes.windows(5).any(|tag| tag == b"<text"), "{name} needs a font");
            std::fs::remove_file(folder.path().join(name)).unwrap();
        }
    }
}

#[test]
fn a_bad_picture_name_is_refused_before_the_run() {
    let output = command(&["run", "examples/ou.sde"], "--to 1 --steps 1e6 --paths 1e9 --plot a.jpg").output().unwrap();
    assert!(output.status.code() == Some(2) && stderr(&output).contains(".png or .svg"));
}

#[test]
fn a_title_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.svg");
    stdout(&["density", "logp = -x^2 # $a$ <script>&\u{1}", "--plot", path.to_str().unwrap()], "");
    assert!(!std::fs::read_to_string(path).unwrap().contains("script"));
}

#[test]
fn langevin_reports_shares_and_says_when_it_has_not_mixed() {
    let result = json(&["langevin", "examples/mixture.json"], "--sigma 2 --to 40 --steps 8000");
    assert!(look_up(&result, "mixing.mixed") == 1.0 && (look_up(&result, "mixing.modes[1].share") - 0.7).abs() < 0.02);
    assert!(stdout(&["langevin"], "").contains("has not mixed"));
}

#[test]
fn the_demo_is_one_page_that_loads_nothing() {
    let folder = tempfile::tempdir().unwrap();
    stdout(&["demo", "--out", folder.path().to_str().unwrap()], "");
    let page = std::fs::read_to_string(folder.path().join("index.html")).unwrap();
    assert!(page.matches("src=\"data:image").count() >= 13);
    for text in ["dominates", "has not mixed", ">pass<"] {
        assert!(page.contains(text), "{text}");
    }
    assert_eq!(page.matches("src=").count(), page.matches("src=\"data:").count());
    for text in ["<script", "://", "FAIL"] {
        assert!(!page.contains(text), "{text}");
    }
}
