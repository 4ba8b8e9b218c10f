//! The generated CUDA C gives the CPU's bits: built for the host, and on a GPU if there is one.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use itoflow::device::{Cuda, Device, Session};
use itoflow::{Error, Method, Model, Real, Result, Save};
use tempfile::TempDir;

#[derive(Default)]
struct Host(Mutex<HashMap<String, TempDir>>);

impl Device for Host {
    fn open(&self, source: &str, bytes: usize) -> Result<Box<dyn Session>> {
        let mut built = self.0.lock().unwrap();
        let folder = built.entry(source.into()).or_insert_with(|| {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("kernels.cpp"), source).unwrap();
            std::fs::write(folder.path().join("shim.cpp"), include_str!("shim.cpp")).unwrap();
            let flags = [
                "shim.cpp",
                "-o",
                "shim",
                "-O1",
                "-w",
                "-ffp-contract=off",
                "-fno-strict-aliasing",
                "-rdynamic",
                "-ldl",
            ];
            assert!(
                Command::new("c++").args(flags).current_dir(folder.path()).status().expect("a C++ compiler").success()
            );
            folder
        });
        let mut command = Command::new(folder.path().join("shim"));
        Ok(Box::new(Shim(command.arg(bytes.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())))
    }
}

struct Shim(Child);

impl Shim {
    fn send(&mut self, name: &str, a: usize, b: usize, bytes: &[u8]) -> Result<()> {
        let message = [format!("{name} {a} {b}\n").as_bytes(), bytes].concat();
        self.0.stdin.as_mut().unwrap().write_all(&message).map_err(|error| Error::Other(error.to_string()))
    }
}

impl Session for Shim {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.send("write", offset, bytes.len(), bytes)
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.send("read", offset, bytes.len(), &[]).map(|()| self.0.stdout.as_mut().unwrap().read_exact(bytes).unwrap())
    }

    fn launch(&mut self, kernel: &str, threads: usize) -> Result<()> {
        self.send(kernel, threads, 0, &[])
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

fn suite<T: Real>(device: &dyn Device) {
    let describe = |report: &itoflow::Report| {
        format!("{:?}", (&report.groups, &report.first_failure, report.nfe, &report.instability))
    };
    for (name, run) in crate::conformance::runs::<T>() {
        let (cpu, there) = (run.solve().unwrap(), run.on(device).block_size(4096));
        assert!(
            crate::conformance::fingerprint(&there.solve().unwrap()) == crate::conformance::fingerprint(&cpu),
            "{name}"
        );
        assert_eq!(describe(&there.run().unwrap()), describe(&cpu.report), "{name}");
    }
}

#[test]
fn the_source_built_for_the_host_conforms_in_f64() {
    suite::<f64>(&Host::default());
}

#[test]
fn the_source_built_for_the_host_conforms_in_f32() {
    suite::<f32>(&Host::default());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_gpu_conforms() {
    suite::<f64>(Cuda::first().unwrap());
    suite::<f32>(Cuda::first().unwrap());
}

#[test]
fn parameters_share_one_source_that_holds_no_name() {
    let (host, model) =
        (Host::default(), Model::parse("secret = 1; dhidden = -secret*hidden*dt + dW; start hidden = 1").unwrap());
    for value in [1.0, 2.0] {
        model.simulate().to(value).steps(3).paths(10).set("secret", value).seed(value as u64).on(&host).run().unwrap();
    }
    let sources = host.0.into_inner().unwrap();
    assert!(
        sources.len() == 1 && sources.keys().all(|source| !source.contains("secret") && !source.contains("hidden"))
    );
}

struct Compiler;

impl Device for Compiler {
    fn open(&self, source: &str, _: usize) -> Result<Box<dyn Session>> {
        // No multiplication or addition may be left for the assembler to fuse.
        let code = Cuda::compile(source, "sm_90")?.to_src();
        assert!(
            code.contains(".entry step")
                && !["mul.f", "add.f", "sub.f"].iter().any(|loose| code.contains(&format!("\t{loose}")))
        );
        Err(Error::Cancelled)
    }
}

#[test]
#[ignore = "needs NVRTC; ./test provides it"]
fn nvrtc_compiles_every_example_and_method() {
    let examples = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut compiled = Vec::new();
    for model in examples.filter(|path| path.extension().unwrap() == "sde").map(|path| Model::read(path).unwrap()) {
        for method in Method::ALL {
            let run = model.simulate().to(1.0).method(method).save(Save::All).on(&Compiler).paths(1);
            match if method.is_adaptive() { run } else { run.steps(1) }.run() {
                Err(Error::Cancelled) => compiled.push(method),
                other => assert!(other.as_ref().is_err_and(Error::is_bad_input), "{method}: {:?}", other.err()),
            }
        }
    }
    assert!(Method::ALL.iter().all(|method| compiled.contains(method)));
    for (name, run) in crate::conformance::runs::<f32>() {
        assert!(matches!(run.on(&Compiler).threads(1).run(), Err(Error::Cancelled)), "{name}");
    }
}
