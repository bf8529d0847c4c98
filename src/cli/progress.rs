//! Runs a plan, and shows its progress.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::console::Context;
use crate::record::Run;
use crate::report::Progress;
use crate::runner::{self, Finished, Plan, TrialRunner};
use crate::support::sync::locked;

/// Lines gather between ticks, since each write is a trip to JavaScript.
struct Display {
    progress: Progress,
    pending: String,
}

pub async fn with_progress(
    context: &Context,
    plan: Plan,
    trial_runner: Arc<dyn TrialRunner>,
    baseline: Option<&Run>,
) -> Finished {
    let progress = Progress::new(context.style(context.terminal.stderr));
    let display = Mutex::new(Display { progress, pending: String::new() });
    let flush = |last: fn(&mut Progress) -> String| {
        let Display { progress, pending } = &mut *locked(&display);
        let text = std::mem::take(pending) + &last(progress);
        if !text.is_empty() {
            context.console.write(text);
        }
    };
    let mut running = std::pin::pin!(runner::run(plan, trial_runner, baseline, |event| {
        let Display { progress, pending } = &mut *locked(&display);
        *pending += &progress.on(event);
    }));
    loop {
        match tokio::time::timeout(Duration::from_millis(100), &mut running).await {
            Ok(finished) => {
                flush(Progress::finish);
                return finished;
            }
            Err(_) => flush(Progress::tick),
        }
    }
}
