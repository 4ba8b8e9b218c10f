//! Ctrl-C, `kill` and a closed terminal end the command at once, and leave no unfinished file.
//!
//! The handler has a thread of its own and exits from there, so no stage of the work has to look out for it.

use std::sync::mpsc;
use std::time::Duration;

use itoflow::Error;
use itoflow::files::Replacement;

use crate::console::{Status, tell};
use crate::watch::clear_bar;

/// The longest wait for the last message, which cannot be written to a full pipe or a stopped terminal.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Signals that the caller ignores, as `nohup` and a script's `&` do, stay ignored.
pub fn exit_on_interrupt() {
    system::keeping_ignored_signals(|| {
        // Without the handler a signal still leaves any old file whole; only a temporary one stays behind.
        let _ = ctrlc::set_handler(|| {
            Replacement::discard_all(|| {
                say_interrupted();
                system::exit_now(Status::Other as i32)
            })
        });
    });
}

fn say_interrupted() {
    let (saying, said) = mpsc::channel::<()>();
    let _ = std::thread::Builder::new().spawn(move || {
        clear_bar();
        tell(format_args!("error: {}", Error::Cancelled));
        drop(saying);
    });
    let _ = said.recv_timeout(LAST_WORDS);
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod system {
    use std::mem::zeroed;
    use std::ptr::{null, null_mut};

    use libc::c_int;

    /// `ctrlc` takes all of these or none.
    const HANDLED: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only writes to it.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }

    /// Calls `install`, and then ignores again what was ignored before. Such a signal that comes in between is held
    /// back, and ignoring it then discards it.
    pub fn keeping_ignored_signals(install: impl FnOnce()) {
        let ignored: Vec<c_int> = HANDLED.into_iter().filter(|&signal| is_ignored(signal)).collect();
        // SAFETY: all zeros are a valid `sigset_t`, and the calls touch only these two and the thread's own mask.
        let earlier_mask = unsafe {
            let mut held: libc::sigset_t = zeroed();
            let mut earlier_mask: libc::sigset_t = zeroed();
            libc::sigemptyset(&mut held);
            for &signal in &ignored {
                libc::sigaddset(&mut held, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut earlier_mask);
            earlier_mask
        };
        install();
        // SAFETY: ignoring a signal runs no code, and the mask is the one that the thread had.
        unsafe {
            for &signal in &ignored {
                libc::signal(signal, libc::SIG_IGN);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &earlier_mask, null_mut());
        }
    }

    /// Skips the exit handlers of libraries such as CUDA's, which may wait for threads that are still at work.
    pub fn exit_now(status: c_int) -> ! {
        // SAFETY: the process ends here.
        unsafe { libc::_exit(status) }
    }
}

#[cfg(not(unix))]
mod system {
    pub use std::process::exit as exit_now;

    /// Windows calls no handler for a Ctrl-C that the process was told to ignore.
    pub fn keeping_ignored_signals(install: impl FnOnce()) {
        install();
    }
}
