//! Jobs under litai's files.

use serde_json::{Value, json};

use crate::shapes::with;
use crate::site::{FREE, PRESSURE, STORAGE, Site, last_diagnostic, measured, pressure_reply, storage_reply};
use crate::support::{Ran, Run};

const ACTIONS: [&str; 4] = ["build", "test", "run", "package"];

/// Runs a job that leaves a trace, and asserts that it started exactly if `code` is its own, 7.
#[track_caller]
fn attempt(site: &Site, action: &str, code: i32) -> Ran {
    let ran = site.command(&[action, "--json"]).args(["--", "sh", "-c", "touch started; exit 7"]).run().exits(code);
    assert_eq!(std::fs::remove_file(site.scratch.join("started")).is_ok(), code == 7, "{action}");
    ran
}

#[test]
fn every_action_starts_only_on_sound_files_and_enough_room() {
    for mut site in [Site::local().without("pressure"), Site::provided()] {
        for (demand, code) in [(json!(0), 7), (json!(1u64 << 60), 75), (json!("all"), 125)] {
            site.set_every_role("additional_bytes", demand);
            for action in ACTIONS {
                attempt(&site, action, code);
            }
        }
    }
}

#[test]
fn a_pressure_hold_starts_nothing_and_is_not_retried() {
    let site = Site::provided();
    for reply in [with(&pressure_reply(), "/samples/0/gpus/0/allocation_failed", json!(true)), json!({})] {
        let before = site.requests(PRESSURE).len();
        site.answer(PRESSURE, &reply);
        attempt(&site, "build", 75);
        assert_eq!(site.requests(PRESSURE).len(), before + 1);
    }
}

#[test]
fn missing_evidence_is_asked_for_once_more_than_the_retries() {
    let site = Site::provided().without("pressure");
    site.answer(STORAGE, &json!({}));
    let report = last_diagnostic(&attempt(&site, "build", 75));
    assert_eq!(site.requests(STORAGE).len(), 3);
    assert_eq!(report["result"]["worker_health"]["assessment"]["attempt"], 2);
}

#[test]
fn the_same_job_has_the_same_identity_in_every_request() {
    let site = Site::provided().without("pressure");
    let identity = |action| {
        let before = site.requests(STORAGE).len();
        let job = last_diagnostic(&attempt(&site, action, 7))["result"]["job_identity"].take();
        // One check admits the job, and one follows its failure.
        let sent: Value = site.requests(STORAGE)[before..].iter().map(|it| it["job_identity"].clone()).collect();
        assert!(job.is_string() && sent == json!([job, job]), "{job} {sent}");
        job
    };
    assert_eq!(identity("build"), identity("build"));
    assert_ne!(identity("build"), identity("test"));
}

#[test]
fn a_poll_that_would_hold_leaves_the_job_running_and_holds_the_next() {
    let mut site = Site::provided().without("pressure").without("cleanup");
    site.set_every_role("reserve_bytes", json!(FREE));
    site.scratch.write("full", with(&storage_reply(), "/samples/0/available_bytes", measured(0)).to_string());
    // The poll after next can only start once the next has been recorded.
    let job = r#"mv full ./--receive.reply; asked() { wc -l <./--receive.log; }; goal=$(($(asked) + 2)); turns=0
        while [ "$(asked)" -lt $goal ] && [ $((turns += 1)) -lt 600 ]; do sleep 0.1; done"#;
    let ran = site.command(&["build", "--json", "--worker-health-poll-seconds=1"]).args(["--", "sh", "-c", job]).run();
    let report = last_diagnostic(&ran.ok())["result"].take();
    assert_eq!(report["worker_health"]["decision"], "proceed");
    let poll = report["worker_health_polls"].as_array().unwrap().last().unwrap();
    assert_eq!(poll["decision"], "hold");
    assert!(poll["active_job_impact"].as_str().unwrap().starts_with("continue-current-job"));
    attempt(&site, "build", 75);
}

#[test]
fn a_file_that_changes_during_admission_starts_nothing() {
    let mut site = Site::provided().without("pressure");
    let script = &mut site.health["health_command"]["command"][2];
    *script = json!(format!("echo >>\"$0/health.json\"; {}", script.as_str().unwrap()));
    attempt(&site, "build", 125).says("changed");
}

#[test]
fn package_build_takes_its_flags() {
    let site = Site::provided();
    site.command(&["package", "build"]).args(["--", "true"]).run().ok();
    assert!(!site.requests(STORAGE).is_empty());
}

#[test]
fn a_bad_file_has_the_error_code_of_its_command() {
    let mut site = Site::provided();
    site.health["paths"] = json!([]);
    let job = last_diagnostic(&site.command(&["build", "--json"]).args(["--", "true"]).run().exits(125));
    assert_eq!(json!([job["command"], job["error"]["code"]]), json!(["build", "execution.worker_health_invalid"]));
    let plan = last_diagnostic(&site.command(&["worker", "cleanup", "plan"]).run().exits(3));
    assert_eq!(plan["error"]["code"], "worker.cleanup_invalid");
}
