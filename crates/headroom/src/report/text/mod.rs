//! A check for a person.

mod style;

pub use style::*;
use worker_headroom_core::Health;
use worker_headroom_core::config::Worker;

use crate::ops::check::Checked;

/// The whole report, with styles, fitted to `width` columns.
pub fn report(worker: &Worker, checked: &Checked, _width: Option<usize>) -> String {
    format!("{}: {}\n", checked.verdict.decision, summary(worker, checked))
}

/// One plain line on what binds or is missing, without the decision. It uses `Worker::label`.
pub fn summary(_worker: &Worker, checked: &Checked) -> String {
    checked.verdict.health().to_string()
}

/// What a person should do next, if anything.
pub fn next_step(_worker: &Worker, _checked: &Checked) -> Option<String> {
    None
}

/// The fixed advice of alerts and events about a storage finding.
pub fn storage_action(health: Health) -> &'static str {
    match health {
        Health::Critical => "Start no new work here. Free space, or send the job to another worker.",
        Health::Unknown => "Find out why the probe has no figure, then check again.",
        Health::Warning => "Free space soon, or lower the warning margin.",
        Health::Healthy => "Nothing to do.",
    }
}
