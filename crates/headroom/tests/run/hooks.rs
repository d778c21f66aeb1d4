//! The CI hooks, through the wrappers in `contrib/hooks` as each runner would call them.

use std::fs;
use std::process::Command;

use crate::site::{Job, Site};
use crate::support::{HEADROOM, Run, eventually};

const WRAPPERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../contrib/hooks");

/// A runner whose workspace is the site, and whose jobs may ask for 70 units at most.
fn runner() -> Site {
    let site = Site::on_disk();
    let (path, cap) = (site.root.display(), site.bytes(70));
    let config = format!(
        "[defaults]\nreserve = 0\nwarn = 0\nroles.workspace.path = '{path}'\nhook = {{ max_need = {cap}, wait = '200ms' }}"
    );
    site.scratch.write("ci.toml", config);
    site
}

/// `program` in the environment of the job `id`, on all three systems at once.
fn in_job(site: &Site, program: &str, id: &str, need: &str) -> Command {
    let mut command = site.scratch.command(program);
    let directory = std::path::Path::new(HEADROOM).parent().unwrap();
    command
        .env("PATH", format!("{}:/usr/bin:/bin", directory.display()))
        .env("HEADROOM_CONFIG", site.scratch.join("ci.toml"));
    command.envs(["GITHUB_RUN_ID", "BUILDKITE_JOB_ID", "CI_JOB_ID"].map(|name| (name, id)));
    command.env("GITHUB_ENV", site.scratch.join("github-env")).env("HEADROOM_NEED", need).env("WRAPPERS", WRAPPERS);
    command
}

fn hook(site: &Site, system: &str, moment: &str, id: &str, need: &str) -> Command {
    let mut command = in_job(site, HEADROOM, id, need);
    command.args(["hook", system, moment]);
    command
}

#[test]
fn a_reservation_spans_the_job_and_a_hold_blames_the_worker() {
    let site = runner();
    let need = format!("workspace={}", site.bytes(60));
    for (system, style) in
        [("github", "::error title=Worker "), ("buildkite", "+++ :warning: Worker "), ("gitlab", "ERROR: Worker ")]
    {
        hook(&site, system, "start", "1", &need).run().ok();
        hook(&site, system, "start", "2", &need)
            .run()
            .exits(75)
            .says("waiting up to")
            .says(style)
            .says("not the commit");
        hook(&site, system, "end", "2", &need).run().ok();
        assert!(site.is_busy_for(60), "another job's end releases nothing");
        hook(&site, system, "end", "1", &need).run().ok();
        assert!(site.ledger_files().is_empty());
    }
}

#[test]
fn a_need_is_capped_and_a_second_start_replaces_the_first() {
    let site = runner();
    hook(&site, "github", "start", "1", &site.bytes(60)).run().ok().omits("::warning");
    hook(&site, "github", "start", "1", "1000T workspace.inodes=10").run().ok().says("::warning").says("caps that");
    let leases = site.leases();
    assert_eq!(leases.len(), 1);
    assert_eq!(
        (leases[0]["needs"][0]["bytes"].to_string(), &leases[0]["needs"][0]["inodes"]),
        (site.bytes(70), &10.into())
    );
}

/// What the one lease holds of a role, in `bytes` or `inodes`.
fn leased(site: &Site, role: &str, unit: &str) -> Option<u64> {
    let [lease] = &site.leases()[..] else { panic!("there is not exactly one lease") };
    lease["needs"].as_array().unwrap().iter().find(|need| need["role"] == role)?[unit].as_u64()
}

#[cfg(target_os = "linux")]
#[test]
fn inodes_memory_and_gpu_memory_have_caps_of_their_own() {
    let site = runner();
    let caps = "max_need_inodes = 50, max_need_memory = '2M', max_need_gpu_memory = '3G', wait";
    site.scratch.write("ci.toml", fs::read_to_string(site.scratch.join("ci.toml")).unwrap().replace("wait", caps));
    let path = crate::devices::path_with_gpus(&site, &[("GPU-01111111-2222-3333-4444-555555555555", 81_079)]);
    for (need, warnings, expected) in [
        ("workspace.inodes=40 memory=1M gpu-memory=2G", 0, [40, 1 << 20, 2 << 30]),
        ("workspace.inodes=60 memory=4M gpu-memory=4G", 3, [50, 2 << 20, 3 << 30]),
    ] {
        let mut start = hook(&site, "github", "start", "1", need);
        let ran = start.env("PATH", &path).env_remove("CUDA_VISIBLE_DEVICES").run().ok();
        assert_eq!(ran.stdout.matches("caps that").count(), warnings, "{ran:?}");
        let held = [("workspace", "inodes"), ("memory", "bytes"), ("gpu-memory", "bytes")];
        assert_eq!(held.map(|(role, unit)| leased(&site, role, unit)), expected.map(Some));
    }
}

#[test]
fn a_unit_may_follow_a_space_and_a_decimal_comma_is_refused() {
    let site = runner();
    let start = |need| hook(&site, "github", "start", "1", need).run();
    start("1,5G").exits(3).says("a comma in a number");
    assert!(site.leases().is_empty());
    start("20 MB").ok();
    assert_eq!(leased(&site, "workspace", "bytes"), Some(20_000_000));
    start("workspace=20 M memory=1M").ok();
    assert_eq!(
        [leased(&site, "workspace", "bytes"), leased(&site, "memory", "bytes")],
        [Some(20 << 20), Some(1 << 20)]
    );
    // These may be more than the machine has, but a hold is no refusal.
    for need in ["20 GB", "workspace=20 M memory=1G"] {
        let ran = start(need);
        assert!(matches!(ran.code, Some(0 | 75)), "{ran:?}");
    }
}

#[test]
fn a_hold_is_news_once() {
    let site = runner();
    let state = site.scratch.path().canonicalize().unwrap().join("state.json");
    let start =
        |job| hook(&site, "github", "start", job, "").arg("--reserve=900P").arg("--alert-state").arg(&state).run();
    start("1").exits(75).says("workspace bytes: critical (initial");
    start("2").exits(75).omits("(initial").says("No new transitions");
}

#[test]
fn a_bad_need_is_refused_without_being_repeated() {
    let site = runner();
    for need in ["10", "/etc/private=1G", "workspace=lots\n::add-mask::private", &"1G,".repeat(5000)] {
        hook(&site, "github", "start", "1", need)
            .run()
            .exits(3)
            .says("::error title=The job's HEADROOM_NEED")
            .omits("private");
    }
    assert!(site.leases().is_empty());
}

#[test]
fn a_reservation_lapses_if_the_end_hook_never_runs() {
    let site = runner();
    hook(&site, "gitlab", "start", "1", &site.bytes(60)).arg("--expires=200ms").run().ok();
    eventually("it expires", || site.leases().is_empty());
}

#[test]
fn the_end_hook_never_fails_a_job() {
    let site = runner();
    hook(&site, "github", "end", "1", "")
        .env("HEADROOM_CONFIG", site.scratch.join("missing.toml"))
        .run()
        .ok()
        .says("::warning");
}

#[test]
fn buildkite_pre_bootstrap_and_gitlab_custom_executors_pass_variables_their_own_way() {
    let site = runner();
    let file =
        site.scratch.write("env", format!("EVIL=\"$(touch ran)\"\nHEADROOM_NEED=\"workspace={}\"\n", site.bytes(60)));
    hook(&site, "buildkite", "start", "1", "").env_remove("HEADROOM_NEED").env("BUILDKITE_ENV_FILE", file).run().ok();
    assert!(site.is_busy_for(60) && !site.scratch.join("ran").exists());
    let mut custom = hook(&site, "gitlab", "start", "2", "");
    custom.env("CUSTOM_ENV_HEADROOM_NEED", site.bytes(60)).env("SYSTEM_FAILURE_EXIT_CODE", "2").run().exits(2);
}

#[test]
fn the_wrappers_tie_the_reservation_to_the_job_and_let_it_run_headroom_inside() {
    let site = runner();
    let inner = format!("headroom run {} -- echo inner", site.needs(&site.root, 50).join(" "));
    for (start, step, end) in [
        (
            "bash -e $WRAPPERS/github/job-started.sh >&2",
            format!("env $(cat github-env) {inner}"),
            "github/job-completed.sh",
        ),
        (
            r#"bash -c '. $WRAPPERS/buildkite/environment; printenv HEADROOM_LEASE >id'"#,
            format!("HEADROOM_LEASE=$(cat id) {inner}"),
            "buildkite/pre-exit",
        ),
        (". $WRAPPERS/gitlab/pre-build.sh", inner.clone(), "gitlab/post-build.sh"),
    ] {
        let mut job = Job::start(&mut in_job(&site, "env", "1", &site.bytes(60)));
        job.obey(start);
        assert!(site.is_busy_for(60), "{start}");
        assert_eq!(job.obey(&step), "inner");
        job.obey(&format!("bash $WRAPPERS/{end}"));
        assert!(site.leases().is_empty());
        job.obey(start);
        assert!(site.is_busy_for(60));
        job.finish().ok();
        assert!(site.leases().is_empty(), "it ends with the job's process");
        let _ = fs::remove_file(site.scratch.join("github-env"));
    }
}

#[test]
fn jobs_that_cannot_be_told_apart_are_refused() {
    let site = runner();
    for system in ["github", "buildkite", "gitlab"] {
        hook(&site, system, "start", "", &site.bytes(60)).run().exits(3).says("_ID is not set");
        hook(&site, system, "end", "", "").run().ok();
    }
    assert!(site.leases().is_empty());
}

#[test]
fn a_job_with_no_need_is_told_that_nothing_is_reserved() {
    hook(&runner(), "gitlab", "start", "1", "").run().ok().says("nothing reserved: set HEADROOM_NEED");
}
