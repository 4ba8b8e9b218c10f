//! A progress bar for long work, and Ctrl-C that lets the work clean up.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use itoflow::Progress;

use crate::Status;

static PROGRESS: Progress = Progress::new();
static WORKING: AtomicBool = AtomicBool::new(false);

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(100);
const TICKS: u64 = 10_000;

pub fn watch<R>(work: impl FnOnce(&'static Progress) -> R) -> R {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // Without the handler a signal still leaves any old file whole; only a temporary one stays behind.
        let _ = ctrlc::set_handler(|| {
            if !WORKING.load(Ordering::SeqCst) || PROGRESS.check().is_err() {
                std::process::exit(Status::Other as i32);
            }
            PROGRESS.cancel();
        });
    });
    let (working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || draw_until(&finished));
        WORKING.store(true, Ordering::SeqCst);
        let result = work(&PROGRESS);
        WORKING.store(false, Ordering::SeqCst);
        drop(working);
        result
    })
}

/// The bar hides itself when stderr is not a terminal.
fn draw_until(finished: &mpsc::Receiver<()>) {
    let (began, mut bar) = (Instant::now(), None);
    while finished.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
        if began.elapsed() > PATIENCE {
            let style = || {
                ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left")
                    .unwrap_or_else(|_| ProgressStyle::default_bar())
            };
            let bar = bar.get_or_insert_with(|| ProgressBar::new(TICKS).with_style(style()));
            bar.set_position((PROGRESS.fraction() * TICKS as f64) as u64);
        }
    }
    bar.iter().for_each(ProgressBar::finish_and_clear);
}
