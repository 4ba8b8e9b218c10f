//! A progress bar for long work, and Ctrl-C that leaves no unfinished file.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use itoflow::files::Replacement;
use itoflow::{Error, Progress};

use crate::{Status, tell};

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(100);
const TICKS: u64 = 10_000;

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Exiting from the handler stops any work at once, even compiling or drawing.
pub fn exit_on_interrupt() {
    // Without the handler a signal still leaves any old file whole; only a temporary one stays behind.
    let _ = ctrlc::set_handler(|| {
        let mut bar = bar();
        bar.take().iter().for_each(ProgressBar::finish_and_clear);
        Replacement::discard_all(|| {
            tell(format_args!("error: {}", Error::Cancelled));
            std::process::exit(Status::Other as i32)
        })
    });
}

pub fn watch<R>(work: impl FnOnce(&Progress) -> R) -> R {
    let (progress, (working, finished)) = (&Progress::new(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || draw_until(&finished, progress));
        let result = work(progress);
        drop(working);
        result
    })
}

/// The bar hides itself when stderr is not a terminal.
fn draw_until(finished: &mpsc::Receiver<()>, progress: &Progress) {
    let began = Instant::now();
    while finished.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
        if began.elapsed() > PATIENCE {
            let style = || {
                ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left")
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
            };
            let position = (progress.fraction() * TICKS as f64) as u64;
            bar().get_or_insert_with(|| ProgressBar::new(TICKS).with_style(style())).set_position(position);
        }
    }
    bar().take().iter().for_each(ProgressBar::finish_and_clear);
}
