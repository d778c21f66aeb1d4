//! The scan that a check makes by itself.

use serde_json::Value;

use crate::site::{Site, column};
use crate::support::Run;

fn investigation(site: &Site, flags: &str, status: i32) -> Value {
    let ran = site.headroom(&format!("check --json --timeout 60s {flags}")).run().exits(status).omits("secret");
    ran.result()["cleanup_investigation"].take()
}

#[test]
fn it_runs_on_a_warning_or_a_hold_and_deletes_nothing() {
    let site = Site::new();
    site.completed("secret", 4096);
    assert_eq!(investigation(&site, "--reserve 0 --warn 0", 0)["status"], "not-required");
    for (flags, status) in [("--reserve 0 --warn 100%", 0), ("--need workspace=1E", 1)] {
        let found = investigation(&site, flags, status);
        assert_eq!(found["status"], "complete");
        assert_eq!(column(&found["candidates"], "active_use"), ["inactive"]);
    }
    site.headroom("check --timeout 60s --need workspace=1E").run().exits(1).says("1 completed").says("cleanup plan");
    assert_eq!(site.left(), ["secret"]);
}

#[test]
fn a_root_outside_the_roles_is_not_scanned() {
    let site = Site::new();
    site.scratch.write("elsewhere/job/.done", "");
    site.configure_root(&site.work().join("../elsewhere"), "");
    let found = investigation(&site, "--need workspace=1E", 1);
    assert_eq!((found["status"].as_str(), found["scanned_entries"].as_u64()), (Some("bounded-partial"), Some(0)));
}

#[cfg(unix)]
#[test]
fn an_overloaded_worker_gets_a_shallow_scan() {
    let site = Site::new();
    site.completed("job", 1);
    site.file("job/a/b/data", 1);
    site.configure("[defaults.pressure]\nsamples = 2\ninterval = '10ms'\nmin_memory = '1E'");
    let found = investigation(&site, "--need workspace=1E", 1);
    assert_eq!((found["status"].as_str(), found["scanned_entries"].as_u64()), (Some("bounded-partial"), Some(4)));
    assert_eq!(column(&found["candidates"], "active_use"), ["uncertain"]);
}

#[cfg(unix)]
#[test]
fn a_litai_command_workers_failures_stay_distinct() {
    let site = Site::new();
    site.completed("secret", 4096);
    let reply = "\"$0\" --cleanup-investigate";
    let substitute = format!("sed s/rerun/RERUN/ | {reply} | sed s/RERUN/rerun/");
    for (scanner, status) in [
        (reply, "complete"),
        (&substitute, "malformed"),
        ("cat >/dev/null; echo {}", "malformed"),
        ("exit 1", "unreachable"),
    ] {
        let script = format!(r#"if [ "$1" = --cleanup-investigate ]; then {scanner}; else exec "$0" "$@"; fi"#);
        let (binary, work) = (site.binary(), site.work());
        let roles =
            ["cache", "output", "temp"].map(|role| format!("roles.{role}.path = '{}'\n", work.display())).concat();
        site.configure(&format!(
            "[workers.there]\nos = '{}'\nhealth_command = ['sh', '-c', '{script}', '{}']\nenv = ['HEADROOM_LEASE_DIR']\n{roles}",
            std::env::consts::OS,
            binary.display()
        ));
        assert_eq!(investigation(&site, "--worker there --need workspace=1E", 1)["status"], status);
        let plan = site.headroom("cleanup plan --worker there").run().omits("secret");
        if status == "complete" {
            plan.ok().says("1 target")
        } else {
            plan.exits(3).says(status)
        };
    }
}
