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
