//! Scans of a worker behind a real SSH server, as an ordinary user.

use crate::site::{MIB, Site, assert_about, column};
use crate::sshd::Sshd;
use crate::support::{Run, USER};

#[test]
#[ignore = "system test"]
fn investigation_plan_and_why_run_on_the_worker() {
    let mut site = Site::on_tmpfs("size=8m");
    site.completed("secret-done", MIB);
    site.file("secret-live/.running", 0);
    site.hand_to(USER);
    site.user = None;
    let sshd = Sshd::start(&site.scratch);
    let on = |workers: &str, words: &str| site.headroom(words).args(sshd.flags(workers)).run();

    let found = on("a", "check --json --timeout 60s --need workspace=1G").exits(1).omits("secret").result();
    assert_eq!(column(&found["cleanup_investigation"]["candidates"], "active_use"), ["active", "inactive"]);
    let logins = sshd.logins();
    assert_about(&on("a", "why workspace --json").ok().result()["tree"]["bytes"], MIB);
    assert_eq!(sshd.logins(), logins + 1);
    on("a", "cleanup plan --show-names").ok().says("1 target, about 1 MiB").says("jobs/secret-done");

    let plans = on("b-[1-2]", "cleanup plan --json").ok().omits("secret").json_lines();
    let plans = plans.into_iter().map(|mut plan| plan["result"].take()).collect();
    assert_eq!(column(&plans, "worker_id"), ["b-1", "b-2"]);
    on("a", "cleanup apply --authorization -").exits(3).says("local only");
    assert_eq!(site.left(), ["secret-done", "secret-live"]);
}
