//! The controller's clock is set back, during a check or between two.

use std::process::Command;

use serde_json::json;

use crate::support::clock::{self, setting};
use crate::support::{HEADROOM, Run, Scratch};
use crate::{about_bytes, state_path};

const HOUR: i32 = 3600;

/// `subcommand` for a command worker that runs `script` before it answers. `$call` counts its calls, from 1.
fn on_worker(scratch: &Scratch, subcommand: &str, script: &str, more: &str) -> Command {
    let script = format!(
        "cd {:?}; echo >>calls; call=$(wc -l <calls)\n{script}\nHEADROOM_LEASE_DIR=$PWD/leases exec \"$0\" \"$@\"",
        scratch.path()
    );
    let work = scratch.dir("work");
    let roles = ["cache", "output", "temp", "workspace"].map(|role| format!("roles.{role}.path = {work:?}\n")).concat();
    let argv = json!(["sh", "-c", script, HEADROOM]);
    scratch.write("empty.toml", format!("[workers.w]\nos = 'linux'\nhealth_command = {argv}\n{roles}{more}"));
    scratch.write("calls", "");
    let mut command = clock::headroom(scratch);
    command.args([subcommand, "--worker=w", "--reserve=0", "--warn=0", "--timeout=60s"]);
    command
}

#[test]
#[ignore = "system test"]
fn a_check_that_it_crosses_is_refused_and_starts_no_job() {
    let scratch = Scratch::new();
    let pressure = "pressure = { samples = 2, interval = '10ms' }";
    on_worker(&scratch, "check", "", pressure).run().ok();
    // The first call is for storage, and the second for pressure.
    for call in [1, 2] {
        let script = format!("[ $call != {call} ] || {}", setting(&scratch, -HOUR));
        let ran = on_worker(&scratch, "check", &script, pressure).run().exits(3).says("the clock ran backwards");
        assert_eq!(ran.stdout, "");
        on_worker(&scratch, "run", &script, pressure).args(["--", "touch", "started"]).run().exits(125).says("clock");
        assert!(!scratch.join("started").exists());
    }
}

#[test]
#[ignore = "system test"]
fn a_small_step_does_not_make_old_evidence_fresh() {
    let scratch = Scratch::new();
    let policy = "max_age = '3s'\npressure = { samples = 2, interval = '10ms' }";
    on_worker(&scratch, "check", "[ $call = 1 ] || sleep 3", policy).run().exits(1).says("stale-observation");
    let script = format!("[ $call = 1 ] || {{ sleep 3; {}; }}", setting(&scratch, -2));
    let ran = on_worker(&scratch, "check", &script, policy).run();
    assert_ne!(ran.code, Some(0), "{ran:?}");
}

#[test]
#[ignore = "system test"]
fn a_history_from_the_future_is_reported_until_the_clock_catches_up() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let mut check = on_worker(&scratch, "check", "", "");
    check.arg("--alert-state").arg(&state).run().ok();
    let recorded = std::fs::read(&state).unwrap();
    clock::set(&scratch, -HOUR);
    check.run().exits(3).says("PROCEED").says("correct the clock, or remove the file");
    assert_eq!(std::fs::read(&state).unwrap(), recorded);
    clock::set(&scratch, 0);
    check.run().ok();
}

#[test]
#[ignore = "system test"]
fn watch_says_so_and_still_reports_the_next_incident() {
    for has_file in [false, true] {
        let scratch = Scratch::new();
        let script = format!("case $call in 2) {};; 4) rmdir work;; 5) mkdir work;; esac", setting(&scratch, -HOUR));
        let mut watch = on_worker(&scratch, "watch", &script, "");
        watch.args(["--json", "--interval=100ms", "--count=5"]);
        if has_file {
            watch.arg("--alert-state").arg(state_path(&scratch));
        }
        let ran = watch.run().exits(if has_file { 3 } else { 0 }).says("the clock ran backwards");
        assert_eq!(ran.stderr.matches("dated in the future").count(), usize::from(has_file), "{ran:?}");
        let mut news = about_bytes(&ran.json_lines());
        news.dedup();
        assert_eq!(news, ["changed unknown", "recovered healthy"]);
    }
}
