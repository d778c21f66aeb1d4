//! Which directories a job keeps from cleanup.

use std::fs;

use crate::site::{Job, Site};
use crate::support::Run;

/// A site with the completed target `jobs/old`.
fn site_with_target() -> Site {
    let site = Site::on_tmpfs();
    fs::write(site.dir("jobs/old").join(".done"), "").unwrap();
    let root = site.root.display();
    let rules = format!("path = '{root}/jobs'\nactive = ['.running']\ncompleted = ['.done']\nrecovery = 'none'");
    let config = format!("[defaults.roles.workspace]\npath = '{root}'\n[defaults.cleanup.jobs]\n{rules}");
    site.scratch.write("cleanup.toml", config);
    assert!(!is_reserved(&site));
    site
}

fn is_reserved(site: &Site) -> bool {
    let plan = site.scratch.headroom().args(["cleanup", "plan", "--json", "--config=cleanup.toml"]).run().ok().result();
    plan["spared"][0]["reason"] == "reserved"
}

#[test]
#[ignore = "system test"]
fn a_waiting_job_keeps_its_directory() {
    let site = site_with_target();
    let _first = site.job(60);
    let _second = Job::launch(&mut site.headroom_in(&["run", "--wait=2m"], &site.root.join("jobs/old"), 60));
    site.await_waiters(1);
    assert!(is_reserved(&site));
}

#[test]
#[ignore = "system test"]
fn a_job_keeps_both_ends_of_the_links_to_its_directory() {
    let site = site_with_target();
    let link = |name: &str, to| std::os::unix::fs::symlink(to, site.root.join(name)).unwrap();
    link("into", site.dir("jobs/old/inside"));
    link("jobs/old/out", site.dir("elsewhere"));
    link("through", "jobs/old/out".into());
    site.dir("elsewhere/deeper");
    for path in ["into", "jobs/old/out", "jobs/old/out/deeper", "through/deeper"] {
        let job = Job::start(&mut site.headroom_in(&["run"], &site.root.join(path), 1));
        assert!(is_reserved(&site), "{path}");
        job.finish().ok();
    }
}
