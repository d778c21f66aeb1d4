//! What needs no shell, and so runs on every system.

use crate::site::Site;
use crate::support::{HEADROOM, Run, eventually};

#[test]
fn every_action_runs_its_job_and_leaves_nothing_behind() {
    let site = Site::on_disk();
    for action in ["run", "build", "test", "package"] {
        let ran = site.headroom(&[action, "--report=report.json"], 10).args(["--", HEADROOM, "--version"]).run().ok();
        assert!(ran.stdout.starts_with("headroom ") && ran.stderr.is_empty(), "{ran:?}");
        let report = site.report();
        assert_eq!((&report["action"], &report["admitted"]), (&action.into(), &true.into()));
        assert_eq!(report["worker_health"]["assessment"]["job_identity"], report["job_identity"]);
        assert!(!report.to_string().contains("headroom-test-"), "the report names a path");
        assert_eq!(site.ledger_files(), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
fn a_job_that_could_never_fit_fails_at_once() {
    let site = Site::on_disk();
    let mut run = site.headroom(&["run", "--wait=1h", "--report=report.json"], 10_000_000);
    run.args(["--", HEADROOM, "--version"]).run().exits(75).says("could never fit").omits(env!("CARGO_PKG_VERSION"));
    assert_eq!((&site.report()["cause"], &site.report()["obstacle"]), (&"job".into(), &"never-fits".into()));
}

#[test]
fn a_job_sees_room_as_its_own_and_others_see_it_taken() {
    let site = Site::on_disk();
    site.headroom(&["run"], 60).args(["--", HEADROOM, "check"]).args(site.needs(&site.root, 60)).run().ok();
    site.headroom(&["run"], 60).args(["--", HEADROOM, "lease", "list"]).run().ok().says("held").omits("headroom-test-");
}

#[test]
fn a_lease_holds_until_it_is_released_by_id_or_name() {
    let site = Site::on_disk();
    for by_name in [false, true] {
        let id = site.headroom(&["lease", "acquire", "--name=nightly"], 60).run().ok().stdout;
        assert!(site.is_busy_for(60));
        site.headroom(&["lease", "acquire"], 60).run().exits(75);
        site.scratch.headroom().args(["lease", "list", "--show-names"]).run().ok().says(id.trim()).says("work");
        let release =
            || site.scratch.headroom().args(["lease", "release", if by_name { "nightly" } else { id.trim() }]).run();
        release().ok().omits("no such");
        assert!(!site.is_busy_for(60));
        release().ok().says("no such lease");
    }
}

#[test]
fn a_lease_lapses_when_it_expires() {
    let site = Site::on_disk();
    site.headroom(&["lease", "acquire", "--expires=200ms"], 60).run().ok();
    eventually("the lease lapses", || !site.is_busy_for(60));
    assert!(site.leases().is_empty());
}

#[test]
fn bad_flags_are_refused_before_the_job_starts() {
    let site = Site::on_disk();
    for flag in
        ["--wait=soon", "--worker-health-poll-seconds=0", "--retries=-1", "--report=missing/report.json", "--wiat=1s"]
    {
        site.headroom(&["run", flag], 1)
            .args(["--", HEADROOM, "--version"])
            .run()
            .exits(125)
            .omits(env!("CARGO_PKG_VERSION"));
    }
    site.headroom(&["run"], 1).run().exits(125);
    site.headroom(&["lease", "acquire", "--expires=8days"], 1).run().exits(3).says("a week");
    site.headroom(&["lease", "acquire", "--pid=2147483646"], 1).run().exits(3).says("no running process");
    assert!(site.ledger_files().is_empty());
}

#[test]
fn with_no_usable_ledger_check_says_so_and_run_refuses() {
    let site = Site::on_disk();
    for ledger in [site.scratch.write("a-file", ""), site.scratch.join("no/such/parent"), "relative".into()] {
        let command = |words: &[&str]| {
            let mut command = site.headroom(words, 1);
            command.env("HEADROOM_LEASE_DIR", &ledger);
            command
        };
        assert_eq!(command(&["check", "--json"]).run().result()["ledger"], "unavailable");
        command(&["check"]).run().says("ledger");
        command(&["run"])
            .args(["--", HEADROOM, "--version"])
            .run()
            .exits(125)
            .says("HEADROOM_LEASE_DIR")
            .omits("headroom-test-");
    }
}

#[test]
fn a_check_makes_no_ledger_and_the_first_job_does() {
    let site = Site::on_disk();
    let ledger = site.scratch.join("leases");
    std::fs::remove_dir(&ledger).unwrap();
    assert_eq!(site.headroom(&["check", "--json"], 1).run().ok().result()["ledger"], "measured");
    assert!(site.leases().is_empty() && !ledger.exists());
    site.headroom(&["run"], 1).args(["--", HEADROOM, "--version"]).run().ok();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&ledger.metadata().unwrap()) & 0o7777, 0o1777);
    assert!(ledger.is_dir());
}
