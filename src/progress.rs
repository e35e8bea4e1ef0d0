//! Shows on standard error how long work gets on, if that is a terminal. Each line is cleared when
//! it is dropped.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(100);

static OWNS_TERMINAL: AtomicBool = AtomicBool::new(false);

/// Nothing is shown until this is called, since inside OMP the terminal is OMP's.
pub(crate) fn allow() {
    OWNS_TERMINAL.store(true, Relaxed);
}

/// For work whose amount is not known beforehand.
pub(crate) fn steps(doing: &'static str) -> ProgressBar {
    line(
        ProgressBar::new_spinner(),
        doing,
        "{spinner} {elapsed} {msg}",
    )
}

/// For such work that is one call.
pub(crate) fn during<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let _line = steps(doing);
    work()
}

/// For work on about `total` bytes.
pub(crate) fn bytes(doing: &'static str, total: u64) -> ProgressBar {
    let template = "{spinner} {elapsed} {msg} {wide_bar} {bytes}/{total_bytes}";
    line(ProgressBar::new(total), doing, template)
}

fn line(bar: ProgressBar, doing: &'static str, template: &str) -> ProgressBar {
    if !OWNS_TERMINAL.load(Relaxed) {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = bar.with_style(style).with_message(doing);
    if !bar.is_hidden() {
        bar.enable_steady_tick(REDRAW);
    }
    bar.with_finish(ProgressFinish::AndClear)
}
