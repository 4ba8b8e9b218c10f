//! A progress bar for long work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use itoflow::Progress;

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(100);
const TICKS: u64 = 10_000;

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the bar off the terminal, if there is one.
pub fn clear_bar() {
    if let Some(bar) = bar().take() {
        bar.finish_and_clear();
    }
}

/// Does the work, with a bar that follows the progress that it reports.
pub fn watch<R>(work: impl FnOnce(&Progress) -> R) -> R {
    let progress = &Progress::new();
    let (working, finished) = mpsc::channel::<()>();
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
    clear_bar();
}
