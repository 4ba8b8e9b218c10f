//! Machines unlike this one, each played by a child process: other NVIDIA drivers, and no executable memory.

use std::ffi::OsString;
use std::process::Command;

use itoflow::device::{Cuda, Nvrtc};
use itoflow::support::BACKEND_VARIABLE;
use itoflow::{Backend, Model, Simulation};
use itoflow_graph::Graph;
use itoflow_kernel::{Program, Target};

use crate::conformance::fingerprint;

use crate::common::skip;

const IN_CHILD: &str = "ITOFLOW_TEST_CHILD";

fn is_child() -> bool {
    std::env::var_os(IN_CHILD).is_some()
}

/// Runs the current test again in a process of its own, and returns what it printed.
fn rerun(variables: &[(&str, OsString)]) -> String {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
    command.env(IN_CHILD, "1").env_remove(BACKEND_VARIABLE).envs(variables.iter().cloned());
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    printed
}

fn simulation<'a>() -> Simulation<'a> {
    let model = Model::parse("dx = sin(x)*dt + dW; start x ~ normal(0, 1)").unwrap();
    model.simulate().to(1.0).steps(10).paths(1000)
}

/// Does to this process what systemd's `MemoryDenyWriteExecute` does. Linux can since 6.3.
#[allow(unsafe_code)]
fn deny_executable_memory() -> bool {
    const PR_SET_MDWE: libc::c_int = 65;
    const REFUSE_EXEC_GAIN: libc::c_ulong = 1;
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: the call takes no pointer, and only restricts this process's later mappings.
    unsafe { libc::prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, UNUSED, UNUSED, UNUSED) == 0 }
}

/// Runs `check` in a child process, which says whether it could deny itself executable memory.
fn in_child_that_denies(check: fn() -> bool) {
    const UNABLE: &str = "this system cannot deny a process executable memory";
    if !is_child() {
        if rerun(&[]).contains(UNABLE) {
            skip(UNABLE);
        }
    } else if !check() {
        println!("{UNABLE}");
    }
}

#[test]
fn without_executable_memory_the_portable_back_end_runs_and_is_named() {
    in_child_that_denies(|| {
        if !deny_executable_memory() {
            return false;
        }
        assert_eq!(simulation().run().unwrap().backend, Backend::Portable);
        assert_eq!(Backend::available().collect::<Vec<_>>(), [Backend::Portable]);
        true
    });
}

#[test]
fn losing_executable_memory_between_runs_changes_no_bit() {
    in_child_that_denies(|| {
        let fastest = Backend::from_environment().unwrap();
        let before = simulation().solve().unwrap();
        assert_eq!(before.report.backend, fastest);
        if !deny_executable_memory() {
            return false;
        }
        let after = simulation().solve().unwrap();
        assert!(fingerprint(&after) == fingerprint(&before));
        assert_eq!(after.report.backend, Backend::Portable);
        assert_eq!(simulation().backend(fastest).run().unwrap().backend, Backend::Portable);
        assert_eq!(simulation().run().unwrap().backend, Backend::Portable);
        let program = Program::<f64>::new(Graph::default(), vec![], vec![], 0, Target::new(fastest, 64)).unwrap();
        assert_eq!(program.backend(), Backend::Portable);
        true
    });
}

#[test]
#[ignore = "needs NVRTC; ./test provides it"]
fn nvrtc_is_chosen_to_suit_the_driver_and_the_card() {
    if is_child() {
        match Cuda::first().and_then(|gpu| simulation().on(gpu).run()) {
            Ok(_) => println!("ran to the end"),
            Err(error) => println!("{error}"),
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("driver.cpp"), include_str!("driver.cpp")).unwrap();
    let mut build = Command::new("c++");
    build.args(["driver.cpp", "-shared", "-fPIC", "-o", "libcuda.so"]).current_dir(folder.path());
    assert!(build.status().expect("a C++ compiler").success());
    let mut library_path = folder.path().as_os_str().to_owned();
    library_path.push(":");
    library_path.push(std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
    let expect = |driver: &str, card: &str, words: &[&str]| {
        let printed =
            rerun(&[("LD_LIBRARY_PATH", library_path.clone()), ("DRIVER", driver.into()), ("CARD", card.into())]);
        assert!(words.iter().all(|word| printed.contains(word)), "driver {driver}, card {card}: {printed}");
    };
    let success = ["loaded a cubin", "ran to the end"];
    expect("13000", "90", &success);
    // A later card of a known family.
    expect("13000", "91", &success);
    expect("11080", "80", &["is for CUDA 11", "help: update the driver"]);
    expect("13000", "35", &["compute capability 3.5", "help: use the device cpu"]);
    expect("13000", "990", &["compute capability 99.0", "help: install a newer NVRTC"]);
    if Nvrtc::load(12).is_some() {
        expect("12000", "86", &success);
        expect("13000", "70", &success);
    } else {
        expect("12000", "86", &["suits a CUDA 12 driver", "NVRTC 12 on LD_LIBRARY_PATH"]);
        expect("13000", "70", &["compute capability 7.0", "NVRTC 12 on LD_LIBRARY_PATH"]);
        skip("compiling with NVRTC 12, which is not on the library path");
    }
}
