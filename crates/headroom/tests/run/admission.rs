//! Holding, waiting, queueing and nesting.

use std::process::Stdio;

#[cfg(target_os = "linux")]
use crate::site::Job;
use crate::site::Site;
use crate::support::process::signal;
use crate::support::{HEADROOM, Run, eventually};

#[test]
fn a_hold_prints_its_findings_and_starts_nothing() {
    let site = Site::on_disk();
    let _first = site.job(60);
    let ran = site.headroom(&["run", "--report=report.json"], 60).args(["--", "touch", "ran"]).run().exits(75);
    assert_eq!(ran.says("HOLD").says("--wait").stdout, "");
    assert!(!site.scratch.join("ran").exists());
    assert_eq!((&site.report()["cause"], &site.report()["exit_status"]), (&"busy".into(), &75.into()));
}

#[test]
fn unknown_evidence_is_retried_up_to_the_bound_and_then_holds() {
    let site = Site::on_disk();
    let mut run = site.headroom_in(&["run", "--wait=1h", "--report=report.json"], &site.root.join("missing"), 1);
    run.args(["--", "touch", "ran"]).run().exits(75);
    let report = site.report();
    assert_eq!(report["cause"], "unknown");
    assert!(
        report["worker_health"]["assessment"]["attempt"].as_u64() > Some(0)
            && report["waited_ms"].as_u64() >= Some(250)
    );
    assert!(!site.scratch.join("ran").exists());
}

#[test]
fn a_waiter_says_why_and_starts_when_the_room_is_released() {
    let site = Site::on_disk();
    let first = site.job(60);
    site.headroom(&["run", "--wait=1s"], 60)
        .args(["--", "true"])
        .run()
        .exits(75)
        .says("waiting up to")
        .says("1 job running")
        .says("Wait longer");
    let mut second = site.waiter(60);
    site.await_waiters(1);
    first.finish().ok();
    assert!(second.is_admitted());
    second.finish().ok();
}

#[test]
fn small_jobs_cannot_starve_a_large_one() {
    let site = Site::on_disk();
    let first = site.job(40);
    let mut large = site.waiter(80);
    site.await_waiters(1);
    let mut small = site.waiter(40);
    site.await_waiters(2);
    site.scratch.headroom().args(["run", "--", "true"]).run().ok();
    first.finish().ok();
    assert!(large.is_admitted());
    site.await_waiters(1);
    large.finish().ok();
    assert!(small.is_admitted());
}

#[test]
fn a_suspended_or_killed_waiter_holds_nobody_back() {
    let site = Site::on_disk();
    let _first = site.job(40);
    for fate in ["STOP", "KILL"] {
        let large = site.waiter(80);
        site.await_waiters(1);
        signal(fate, large.wrapper.id());
        site.headroom(&["run", "--wait=1m"], 40).args(["--", "true"]).run().ok();
    }
}

#[test]
fn a_nested_job_draws_on_the_outer_one_and_passes_the_queue() {
    let site = Site::on_disk();
    let mut outer = site.job(70);
    let _waiting_for_outer = site.waiter(70);
    site.await_waiters(1);
    let inner = format!("{HEADROOM} run {} -- echo inner", site.needs(&site.root, 60).join(" "));
    assert_eq!(outer.obey(&inner), "inner");
    assert_eq!(outer.obey(&format!("env -u HEADROOM_LEASE {inner}")), "inner");
}

#[test]
fn nested_jobs_that_wait_for_each_other_do_not_deadlock() {
    let site = Site::on_disk();
    let (mut first, mut second) = (site.job(40), site.job(40));
    let inner = format!("{HEADROOM} run --wait=1h {} -- true; echo $?", site.needs(&site.root, 80).join(" "));
    first.tell(&inner);
    site.await_waiters(1);
    assert_eq!(second.obey(&inner), "75");
    second.finish().says("nested job");
    assert_eq!(first.line(), "0");
}

#[test]
fn a_lease_ends_with_its_process() {
    let site = Site::on_disk();
    let mut process = site.scratch.command("cat").stdin(Stdio::piped()).spawn().unwrap();
    site.headroom(&["lease", "acquire", &format!("--pid={}", process.id())], 60).run().ok();
    assert!(site.is_busy_for(60));
    process.wait().unwrap();
    assert!(!site.is_busy_for(60));
}

#[test]
fn a_running_job_cannot_be_released() {
    let site = Site::on_disk();
    let mut job = site.job(60);
    site.scratch
        .headroom()
        .args(["lease", "release", &job.obey("echo $HEADROOM_LEASE")])
        .run()
        .exits(3)
        .says("running job");
    assert!(site.is_busy_for(60));
}

#[test]
fn litai_receivers_see_reservations() {
    let site = Site::on_disk();
    let _job = site.job(60);
    let (digest, os) = (format!("sha256:{}", "0".repeat(64)), std::env::consts::OS);
    let paths = ["cache", "output", "temp", "workspace"].map(|role| (role, &site.root));
    let request = serde_json::json!({
        "schema": "literate-ai/worker-storage-request@1", "worker_id": "w", "worker_identity": digest,
        "policy_identity": digest, "job_identity": null, "os_family": os, "timeout_ms": 30_000,
        "paths": paths, "nonce": "0".repeat(32),
    });
    let mut receiver = site.scratch.headroom();
    let sample =
        receiver.args(["--receive", "--timeout-ms", "30000"]).run_with(request.to_string()).ok().json()["samples"][0]
            .take();
    let reserved = |quota: &&serde_json::Value| quota["domain"].as_str().unwrap().starts_with("reserved-volume-");
    let left = sample["quotas"].as_array().unwrap().iter().find(reserved).unwrap()["available_bytes"]["value"].as_u64();
    assert_eq!((sample["available_bytes"]["value"].as_u64().unwrap() - left.unwrap()).to_string(), site.bytes(60));
}

#[test]
fn a_reservation_survives_its_wrapper_and_ends_with_its_job() {
    let site = Site::on_disk();
    let mut job = site.job(60);
    job.kill_wrapper();
    assert!(site.is_busy_for(60));
    signal("KILL", job.pid);
    eventually("the reservation lapses", || !site.is_busy_for(60));
    site.headroom(&["run"], 60).args(["--", "true"]).run().ok();
    assert!(site.ledger_files().is_empty());
}

#[test]
fn a_daemon_does_not_keep_its_jobs_reservation() {
    let site = Site::on_disk();
    let mut job = site.job(60);
    let daemon = job.obey("sleep 600 >/dev/null 2>&1 & echo $!").parse().unwrap();
    job.kill_wrapper();
    job.finish();
    eventually("the reservation lapses", || !site.is_busy_for(60));
    signal("KILL", daemon);
}

#[cfg(target_os = "linux")]
#[test]
fn a_job_that_closes_every_descriptor_keeps_its_reservation() {
    let site = Site::on_disk();
    let mut job = site.job(60);
    assert_eq!(job.obey(r#"exec bash -c 'exec 137>&-; echo closed; echo done; read -r'"#), "closed");
    job.kill_wrapper();
    assert!(site.is_busy_for(60));
}

#[cfg(target_os = "linux")]
#[test]
fn a_suspended_wrapper_does_not_outlast_its_job() {
    let site = Site::on_disk();
    let mut job = Job::start(&mut site.headroom(&["run"], 60));
    eventually("the job is recorded", || site.leases()[0]["pid"] == job.pid);
    signal("STOP", job.wrapper.id());
    job.tell("exit");
    eventually("the reservation lapses", || !site.is_busy_for(60));
}

#[cfg(target_os = "linux")]
#[test]
fn gpu_jobs_are_spread_over_the_gpus_that_have_room() {
    let site = Site::on_disk();
    let uuid = |n: u8| format!("GPU-{n}1111111-2222-3333-4444-555555555555");
    let gpu_job = || {
        let mut command = site.scratch.headroom();
        command.env("PATH", crate::devices::path_with_gpus(&site, &[(&uuid(0), 81_079), (&uuid(1), 81_079)]));
        command.env_remove("CUDA_VISIBLE_DEVICES").args(["run", "--need-gpu-memory=50G"]);
        command
    };
    let mut jobs = [(); 2].map(|()| Job::start(&mut gpu_job()));
    assert_eq!(jobs.each_mut().map(|job| job.obey("echo $CUDA_VISIBLE_DEVICES")), [uuid(0), uuid(1)]);
    gpu_job().args(["--", "true"]).run().exits(75);
}
