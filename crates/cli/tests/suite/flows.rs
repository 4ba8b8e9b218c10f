//! `train`, `sample` and `audit`.

use crate::common::{ROOT, command, json, look_up, stderr, stdout};

const DATA: &str = "crates/cli/tests/data";

#[test]
fn a_version_1_model_gives_what_numpy_computes_from_its_tensors() {
    let folder = tempfile::tempdir().unwrap();
    let start = folder.path().join("start.csv");
    std::fs::write(&start, "0.5,-1\n").unwrap();
    let flags = format!("--model {DATA}/version-1.safetensors --method euler --steps 1");
    let result = json(&["sample", "--start", start.to_str().unwrap()], &flags);
    assert!((look_up(&result, "stats.x.mean[0]") - 1.1272144).abs() < 1e-6);
}

#[test]
fn an_onnx_network_is_integrated_without_noise() {
    // x' = t - x gives x(1) = (x(0) + 1)/e.
    let result = json(&["sample"], &format!("--model {DATA}/decay.onnx --save 0,1"));
    let at_both_ends = |what: &str| [0, 1].map(|k| look_up(&result, &format!("stats.z.{what}[{k}]")));
    let mean = at_both_ends("mean");
    let var = at_both_ends("var");
    assert!((mean[1] - (mean[0] + 1.0) / 1f64.exp()).abs() < 1e-5);
    assert!((var[1] - var[0] / 2f64.exp()).abs() < 1e-5);
}

#[test]
fn onnx_inputs_are_told_apart_by_name_or_shape() {
    for name in ["time-first", "time-last", "told-by-shape"] {
        let result = json(&["sample"], &format!("--model {DATA}/{name}.onnx --save 0,1 --steps 20"));
        let [start, end] = [0, 1].map(|k| look_up(&result, &format!("stats.x.mean[{k}]")));
        assert!((end - (start + 1.0) / 1f64.exp()).abs() < 1e-5, "{name}");
    }
}

#[test]
fn an_onnx_file_that_is_cut_anywhere_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("cut.onnx");
    let mut whole = std::fs::read(format!("{ROOT}/{DATA}/decay.onnx")).unwrap();
    let without_note = whole.len();
    // A `doc_string` at the end, which the loader skips.
    whole.extend(b"\x32\x04note");
    for length in 0..=whole.len() {
        std::fs::write(&file, &whole[..length]).unwrap();
        match itoflow_flows::Flow::read(&file) {
            Ok(_) => assert!([without_note, whole.len()].contains(&length), "{length} bytes were accepted"),
            Err(error) => {
                assert!(![without_note, whole.len()].contains(&length), "{error}");
                assert!(error.to_string().contains("cut short"), "{length} bytes: {error}");
            }
        }
    }
}

#[test]
fn a_version_1_tuned_sampler_gives_the_samples_that_it_gave() {
    let folder = tempfile::tempdir().unwrap();
    let start = folder.path().join("start.csv");
    std::fs::write(&start, "0.5,-1\n").unwrap();
    let flags = format!("--sampler {DATA}/version-1-tuned.json --schedule cosine --predicts v");
    let result = json(&["sample", "--start", start.to_str().unwrap()], &flags);
    assert!((look_up(&result, "stats.x.mean[0]") - 1.9226190956321516).abs() < 1e-12);
}

#[test]
fn a_samplers_report_has_its_name_steps_and_calls_with_or_without_a_figure() {
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("samples.svg");
    let flags = "--schedule exploding --predicts edm --method rk4 --grid karras --nfe 11 --samples 100";
    let plain = json(&["sample"], flags);
    let drawn = json(&["sample", "--plot", picture.to_str().unwrap()], flags);
    assert_eq!(plain["stats"], drawn["stats"]);
    for result in [plain, drawn] {
        assert_eq!(result["method"], "rk4 karras");
        // Two Euler steps, two whole ones, and Euler's again to the data.
        assert_eq!(look_up(&result, "steps"), 5.0);
        assert_eq!(look_up(&result, "nfe"), 11.0);
        assert_eq!(result["times"], serde_json::json!([1.0]));
    }
}

#[test]
fn an_onnx_network_takes_thousands_of_blocks() {
    let result = json(&["sample"], &format!("--model {DATA}/decay.onnx --paths 3e6 --steps 1 --method euler"));
    assert_eq!(look_up(&result, "stats.z.count[0]"), 3e6);
}

#[test]
fn bad_models_and_data_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let whole = std::fs::read(format!("{ROOT}/{DATA}/version-1.safetensors")).unwrap();
    let at = whole.windows(8).position(|bytes| bytes == b"itoflow\"").unwrap();
    let files: [(&str, &[u8]); 5] = [
        ("cut.safetensors", &whole[..whole.len() - 9]),
        ("foreign.safetensors", &[&whole[..at], b"someone", &whole[at + 7..]].concat()),
        ("text.onnx", b"hello"),
        ("gaps.csv", b"a,b\n1,2\n3,\n5,6\n"),
        ("few.csv", b"a,b\n1,2\n3,4\n"),
    ];
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    for (flags, says) in [
        ("sample --model cut.safetensors".into(), "not a whole itoflow model"),
        ("sample --model foreign.safetensors".into(), "not written by itoflow"),
        ("sample --model text.onnx".into(), "could not load"),
        ("sample --model missing.onnx".into(), "could not read"),
        (format!("sample --model {ROOT}/{DATA}/fixed-batch.onnx"), "fixed batch size of 16"),
        (format!("sample --model {ROOT}/{DATA}/ambiguous.onnx"), "either may be the time"),
        (format!("sample --model {ROOT}/{DATA}/transposed.onnx"), "returns shape [3, 2]"),
        (format!("audit --model {ROOT}/{DATA}/decay.onnx"), "3 coordinates and the target has 2"),
        ("train gaps.csv --out m.safetensors".into(), "line 3"),
        ("train few.csv --out m.safetensors".into(), "at least 20"),
        ("train --rate 1e9 --out cut.safetensors".into(), "diverged"),
        ("audit --target moons".into(), "no exact teacher"),
        ("audit --seeds 1,1".into(), "twice"),
        ("audit --samples 1e12".into(), "limit"),
    ] {
        let output = command(&[], &flags).current_dir(folder.path()).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains(says), "{flags}: {}", stderr(&output));
    }
    assert_eq!(std::fs::read(folder.path().join(files[0].0)).unwrap(), files[0].1);
}

#[test]
fn a_data_set_is_audited_against_its_held_out_rows() {
    let folder = tempfile::tempdir().unwrap();
    let [data, model, page, arrays] =
        ["<b>.csv", "m.safetensors", "a.html", "a.npz"].map(|name| folder.path().join(name).display().to_string());
    stdout(&["sample", "--out", &data], "--samples 5000");
    stdout(&["train", &data, "--out", &model], "--width 32 --steps 200");
    let result =
        json(&["audit", "--model", &model, "--report", &page, "--out", &arrays], "--samples 1000 --steps 5,10");
    assert!(result["learning"].is_null() && result["notes"].to_string().contains("500 rows that training held out"));
    assert_eq!(result["rows"][0]["field"], "model");
    assert_eq!(result["verdict"]["dominant"], "learning");
    assert!(result["controls"][0]["flagged"] == true && result["controls"][1]["flagged"] == true);
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("no exact teacher") && page.contains("&lt;b&gt;") && !page.contains("<b>"));
    assert!(std::fs::metadata(arrays).unwrap().len() > 7 * 3000 * 2 * 8);
}
