//! The generated CUDA C gives the CPU's bits: built for the host, and on a GPU if there is one.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use itoflow::device::{Architecture, Compiled, Cuda, Device, Nvrtc, Session};
use itoflow::{Error, Method, Model, Real, Report, Result, Save, Simulation};
use tempfile::TempDir;

use crate::conformance::{fingerprint, runs};

/// A device made of the host's C++ compiler and `shim.cpp`.
#[derive(Default)]
struct Host {
    /// The folder of each source's program.
    built: Mutex<HashMap<String, TempDir>>,
}

fn build_shim(source: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernels.cpp"), source).unwrap();
    std::fs::write(folder.path().join("shim.cpp"), include_str!("shim.cpp")).unwrap();
    let mut command = Command::new("c++");
    command.args("shim.cpp -o shim -O1 -w -ffp-contract=off -fno-strict-aliasing -rdynamic -ldl".split(' '));
    assert!(command.current_dir(folder.path()).status().expect("a C++ compiler").success());
    folder
}

impl Device for Host {
    fn open(&self, source: &str, bytes: usize) -> Result<Box<dyn Session>> {
        let mut built = self.built.lock().unwrap();
        let folder = built.entry(source.into()).or_insert_with(|| build_shim(source));
        let mut command = Command::new(folder.path().join("shim"));
        command.arg(bytes.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        Ok(Box::new(Shim(command.spawn().unwrap())))
    }
}

struct Shim(Child);

impl Shim {
    fn send(&mut self, name: &str, offset: usize, count: usize, bytes: &[u8]) -> Result<()> {
        let message = [format!("{name} {offset} {count}\n").as_bytes(), bytes].concat();
        self.0.stdin.as_mut().unwrap().write_all(&message).map_err(|error| Error::Other(error.to_string()))
    }
}

impl Session for Shim {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.send("write", offset, bytes.len(), bytes)
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.send("read", offset, bytes.len(), &[])?;
        self.0.stdout.as_mut().unwrap().read_exact(bytes).unwrap();
        Ok(())
    }

    fn launch_at(&mut self, offset: usize, kernel: &str, threads: usize) -> Result<()> {
        self.send(kernel, offset, threads, &[])
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

fn describe(report: &Report) -> String {
    format!("{:?}", (&report.groups, &report.first_failure, report.nfe, &report.instability))
}

/// Checks a run that brings its paths back, and one that takes its statistics on the device.
fn conforms<T: Real>(name: &str, run: Simulation<T>, device: &dyn Device) {
    let cpu = run.solve().unwrap();
    let there = run.on(device).block_size(4096);
    assert!(fingerprint(&there.solve().unwrap()) == fingerprint(&cpu), "{name}");
    assert_eq!(describe(&there.run().unwrap()), describe(&cpu.report), "{name}");
}

fn suite<T: Real>(device: &dyn Device) {
    for (name, run) in runs::<T>() {
        conforms(name, run, device);
    }
}

fn lorenz_96(states: usize) -> Model {
    let mut text = String::from("forcing = 8; observe energy = x0^2 + x1^2\n");
    for k in 0..states {
        let [next, last, before_last] = [k + 1, k + states - 1, k + states - 2].map(|index| index % states);
        text += &format!("x{k}' = (x{next} - x{before_last})*x{last} - x{k} + forcing; start x{k} ~ normal(8, 1)\n");
    }
    Model::parse(&text).unwrap()
}

/// Its arrays are too long for registers, and its step is printed in pieces.
fn large_model(device: &dyn Device) {
    let run = lorenz_96(200).simulate().to(0.1).steps(3).method(Method::Rk4).paths(300);
    conforms("Lorenz-96", run, device);
}

#[test]
fn a_large_model_is_printed_in_pieces_that_conform() {
    let host = Host::default();
    large_model(&host);
    let built = host.built.into_inner().unwrap();
    assert!(built.keys().all(|source| source.contains("APART void step_program_")));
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
    large_model(Cuda::first().unwrap());
}

#[test]
fn parameters_share_one_source_that_holds_no_name() {
    let host = Host::default();
    let model = Model::parse("secret = 1; dhidden = -secret*hidden*dt + dW; start hidden = 1").unwrap();
    for value in [1.0, 2.0] {
        model.simulate().to(value).steps(3).paths(10).set("secret", value).seed(value as u64).on(&host).run().unwrap();
    }
    let built = host.built.into_inner().unwrap();
    assert_eq!(built.len(), 1);
    assert!(built.keys().all(|source| !source.contains("secret") && !source.contains("hidden")));
}

/// A device that compiles a source for an H100, keeps the result, and cancels the run.
struct Compiler {
    nvrtc: Nvrtc,
    last: Mutex<Option<Compiled>>,
}

impl Compiler {
    fn newest() -> Self {
        let nvrtc = Nvrtc::load(13).or_else(|| Nvrtc::load(12)).expect("NVRTC on the library path");
        Self { nvrtc, last: Mutex::default() }
    }
}

impl Device for Compiler {
    fn open(&self, source: &str, _: usize) -> Result<Box<dyn Session>> {
        let compiled = self.nvrtc.compile(source, Architecture { major: 9, minor: 0 })?;
        assert!(compiled.cubin.starts_with(b"\x7fELF"));
        assert!(compiled.ptx.contains(".entry start"));
        // No multiplication or addition may be left for the assembler to fuse.
        for loose in ["\tmul.f", "\tadd.f", "\tsub.f"] {
            assert!(!compiled.ptx.contains(loose), "{loose}");
        }
        *self.last.lock().unwrap() = Some(compiled);
        Err(Error::Cancelled)
    }
}

fn examples() -> Vec<Model> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().unwrap() == "sde").map(|path| Model::read(path).unwrap()).collect()
}

#[test]
#[ignore = "needs NVRTC; ./test provides it"]
fn nvrtc_compiles_every_example_and_method() {
    let compiler = Compiler::newest();
    let mut compiled = Vec::new();
    for model in examples() {
        for method in Method::ALL {
            let run = model.simulate().to(1.0).method(method).save(Save::All).on(&compiler).paths(1);
            let run = if method.is_adaptive() { run } else { run.steps(1) };
            match run.run() {
                Err(Error::Cancelled) => compiled.push(method),
                other => assert!(other.as_ref().is_err_and(Error::is_bad_input), "{method}: {:?}", other.err()),
            }
        }
    }
    assert!(Method::ALL.iter().all(|method| compiled.contains(method)));
    for (name, run) in runs::<f32>() {
        assert!(matches!(run.on(&compiler).threads(1).run(), Err(Error::Cancelled)), "{name}");
    }
}

/// NVRTC's time grows faster than the length of a function, so it stays linear only if no function grows.
#[test]
#[ignore = "needs NVRTC; ./test provides it"]
fn nvrtc_gets_no_longer_function_from_a_larger_model() {
    let compiler = Compiler::newest();
    let longest_function = |states| {
        let run = lorenz_96(states).simulate().to(1.0).steps(1).method(Method::Rk4).paths(1).on(&compiler).run();
        assert!(matches!(run, Err(Error::Cancelled)));
        let ptx = compiler.last.lock().unwrap().take().unwrap().ptx;
        let instructions =
            |function: &str| function.lines().filter(|line| line.starts_with('\t') && !line.contains("param")).count();
        ptx.split("\n}").map(instructions).max().unwrap()
    };
    let [large, larger] = [600, 1200].map(longest_function);
    assert!(larger < large * 5 / 4, "{large} and {larger} instructions");
}
