//! The command among other processes: signals, and the files of runs that were killed.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::{command, names_in, stderr, stdout};

const MODEL: &str = "dx = dW; start x = 0";

/// A process that ends with its test, even one that fails.
struct Running(Child);

impl Running {
    /// With no signal ignored, even if the tests themselves run under `nohup` or in the background.
    #[allow(unsafe_code)]
    fn start(command: &mut Command) -> Self {
        // SAFETY: `signal` may be called between fork and exec, and the default action runs no code.
        unsafe {
            command.pre_exec(|| {
                for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            });
        }
        Self(command.spawn().unwrap())
    }

    fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    fn exit_status(&mut self) -> Option<i32> {
        wait_until("the command ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn partial_files(folder: &Path) -> Vec<String> {
    names_in(folder).into_iter().filter(|name| name.ends_with(".partial")).collect()
}

/// Starts a run that has reserved `picture` and waits for its start on stdin. `setup` is shell code to run first.
fn waiting_run(setup: &str, picture: &Path, messages: Stdio) -> Running {
    let folder = picture.parent().unwrap();
    let earlier = partial_files(folder);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}\nexec \"$@\""), "sh", env!("CARGO_BIN_EXE_itoflow")]);
    shell.args(["run", MODEL, "--to", "1", "--steps", "1", "--start", "/dev/stdin", "--plot"]).arg(picture);
    let running = Running::start(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(messages));
    wait_until("the picture is reserved", || partial_files(folder).iter().any(|name| !earlier.contains(name)));
    running
}

fn finish(mut running: Running) {
    running.0.stdin.take().unwrap().write_all(b"1\n").unwrap();
    assert_eq!(running.exit_status(), Some(0));
}

#[test]
fn ctrl_c_leaves_the_old_file_whole_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    std::fs::write(&path, "old").unwrap();
    let mut run = command(&["run", MODEL], "--to 1 --steps 1e9");
    run.arg("--out").arg(&path).arg("--plot").arg(path.with_extension("png"));
    let mut running = Running::start(run.stderr(Stdio::piped()));
    wait_until("both files are begun", || partial_files(folder.path()).len() == 2);
    running.signal("INT");
    assert_eq!(running.exit_status(), Some(1));
    assert!(std::io::read_to_string(running.0.stderr.take().unwrap()).unwrap().contains("interrupted"));
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(names_in(folder.path()), ["out.npy"]);
}

#[test]
fn an_ignored_signal_stays_ignored_and_the_others_still_end_the_run() {
    for (ignored, other) in [("HUP", "TERM"), ("INT", "TERM"), ("TERM", "INT")] {
        let folder = tempfile::tempdir().unwrap();
        let picture = folder.path().join("a.svg");
        let setup = format!("trap '' {ignored}");

        let mut running = waiting_run(&setup, &picture, Stdio::null());
        running.signal(other);
        assert_eq!(running.exit_status(), Some(1));
        assert!(names_in(folder.path()).is_empty());

        let running = waiting_run(&setup, &picture, Stdio::null());
        running.signal(ignored);
        // Time for a handler to act, if there were one.
        std::thread::sleep(Duration::from_millis(100));
        finish(running);
        assert_eq!(names_in(folder.path()), ["a.svg"]);
    }
}

#[test]
fn ctrl_c_ends_a_run_whose_messages_nobody_reads() {
    let (mut full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[b'.'; 512]).is_ok() {}
    full.set_nonblocking(false).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let mut running = waiting_run("", &folder.path().join("a.svg"), OwnedFd::from(full).into());
    running.signal("INT");
    assert_eq!(running.exit_status(), Some(1));
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn the_next_run_clears_a_killed_runs_file_and_spares_a_live_ones() {
    let folder = tempfile::tempdir().unwrap();
    let live = waiting_run("", &folder.path().join("live.svg"), Stdio::null());
    let of_live_run = partial_files(folder.path());
    drop(waiting_run("", &folder.path().join("killed.svg"), Stdio::null()));
    assert_eq!(partial_files(folder.path()).len(), 2);

    stdout(&["run", MODEL, "--out", folder.path().join("next.npy").to_str().unwrap()], "--to 1 --steps 1");
    assert_eq!(partial_files(folder.path()), of_live_run);
    finish(live);
    assert_eq!(names_in(folder.path()), ["live.svg", "next.npy"]);
}

#[test]
fn no_command_writes_over_a_file_that_it_reads() {
    let folder = tempfile::tempdir().unwrap();
    let place = |name: &str| folder.path().join(name);
    let inputs = [
        ("a.csv", &b"0.5\n1\n"[..]),
        ("a.sde", b"x' = 1; start x = 0"),
        ("a.json", br#"{"means": [0], "sd": 1}"#),
        ("a.safetensors", include_bytes!("../data/version-1.safetensors")),
    ];
    for (name, contents) in inputs {
        std::fs::write(place(name), contents).unwrap();
    }
    std::os::unix::fs::symlink(".", place("here")).unwrap();
    std::fs::hard_link(place("a.csv"), place("hard.csv")).unwrap();
    // Each output such as `a.sde.png` is a link to the input that its name starts with.
    let refused = [
        "run a.sde --to 1 --start a.csv --out a.csv",
        "run a.sde --to 1 --start a.csv --out here/./a.csv",
        "run a.sde --to 1 --start hard.csv --out a.csv",
        "run a.sde --to 1 --start a.csv --out a.csv.npy",
        "run a.sde --grid a.csv --out a.csv",
        "run a.sde --to 1 --plot a.sde.png",
        "converge a.sde --to 1 --plot a.sde.svg",
        "langevin a.json --start a.csv --out a.csv",
        "langevin a.json --out a.json.csv",
        "density five-modes a.json --plot a.json.png",
        "train a.csv --out a.csv.safetensors",
        "sample --start a.csv --out a.csv",
        "sample --target a.csv --model a.safetensors --out a.csv",
        "sample --sampler a.json --out a.json.npy",
        "sample --model a.safetensors --out a.safetensors.npy",
        "audit --model a.safetensors --out a.safetensors.npz",
        "audit --target a.json --report a.json.html",
    ];
    for line in refused {
        let output_name = line.rsplit(' ').next().unwrap();
        if !place(output_name).exists() {
            std::os::unix::fs::symlink(Path::new(output_name).with_extension(""), place(output_name)).unwrap();
        }
        let output = command(&[], line).current_dir(&folder).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{line}");
        assert!(stderr(&output).contains("would overwrite"), "{line}: {}", stderr(&output));
    }
    for (name, contents) in inputs {
        assert_eq!(std::fs::read(place(name)).unwrap(), contents);
    }

    std::os::unix::fs::symlink("new.csv", place("new.png")).unwrap();
    let output = command(&[], "run a.sde --to 1 --out new.csv --plot new.png").current_dir(&folder).output().unwrap();
    assert!(stderr(&output).contains("are the same file"), "{}", stderr(&output));
}
