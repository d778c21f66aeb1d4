//! `headroom check`.

use worker_headroom_core::Decision;

use super::Globals;
use super::selection::Selection;
use crate::Refusal;
use crate::ops::check::Checker;
use crate::report::{console, json, text};

const EXAMPLES: &str = "Examples:
  headroom check --need .=20G
  headroom check /srv/ci /tmp --reserve 5% --json
  headroom check --ssh 'ci@build-[1-40]' --need /srv/ci=30G

Exit status: 0 proceed, 1 hold, 2 retry, 3 refusal.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Directories to measure [default: the configured roles, or the current, temporary and cache directories]
    paths: Vec<String>,
    #[command(flatten)]
    selection: Selection,
}

pub fn execute(args: Args, globals: Globals) -> Result<u8, Refusal> {
    let selected = args.selection.load(&args.paths)?;
    let mut worst = Decision::Proceed;
    for mut checker in selected.workers.into_iter().map(Checker::new) {
        let checked = checker.check(args.selection.job_identity, 0)?;
        selected.inputs.ensure_unchanged()?;
        worst = worst.max(checked.verdict.decision);
        let _ = console::out(&if globals.json {
            json::envelope("worker.health", json::health_result(&checked))
        } else {
            text::report(&checker.worker, &checked, console::width())
        });
    }
    Ok(worst.exit_status())
}
