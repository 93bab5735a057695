//! The progress bar.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use nestwright::Progress;

/// The bar is hidden for this long, so that it does not flicker in a short run.
const DISPLAY_DELAY: Duration = Duration::from_millis(150);

/// A progress bar on standard error. Clones update the same bar.
#[derive(Clone)]
pub(crate) struct ProgressDisplay {
    bar: ProgressBar,
}

impl ProgressDisplay {
    pub(crate) fn new() -> Self {
        Self {
            bar: ProgressBar::hidden(),
        }
    }

    /// Draws `progress`, unless less than [`DISPLAY_DELAY`] has elapsed.
    pub(crate) fn set_progress(&self, progress: Progress) {
        let bar = &self.bar;
        if bar.elapsed() < DISPLAY_DELAY {
            return;
        }
        bar.update(|state| {
            state.set_len(progress.bytes_total);
            state.set_pos(progress.bytes_done);
        });
        if progress.files_total > 1 {
            bar.set_message(format!(
                "{}/{} files, ",
                progress.files_done, progress.files_total
            ));
        }
        if bar.is_hidden() {
            // The size of a pipe is unknown, and is reported as 0.
            let template = match progress.bytes_total {
                0 => "{bytes} in {elapsed}",
                _ => "{wide_bar} {msg}{bytes}/{total_bytes}, {eta} left",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    /// Removes the bar from the terminal.
    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
