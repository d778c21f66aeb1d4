//! A reservation lasts as long as its job, whatever becomes of its entry and its wrapper.

use std::fs;

use crate::site::{Job, Site};
use crate::support::{HEADROOM, Run, USER, eventually};

#[test]
fn an_entry_that_is_removed_comes_back() {
    let site = Site::on_disk();
    let job = site.job(60);
    fs::remove_dir_all(site.scratch.join("leases")).unwrap();
    eventually("the reservation counts again", || site.is_busy_for(60));
    job.finish().ok();
    assert!(site.ledger_files().is_empty());
}

#[test]
#[ignore = "system test"]
fn a_job_that_becomes_root_and_closes_its_descriptors_outlives_its_wrapper() {
    let site = Site::on_tmpfs();
    site.scratch.command("install").args(["-m", "4755", "/usr/bin/setpriv", "work/elevate"]).run().ok();
    let mut job = site.job_as(USER, &site.root, 60);
    job.tell("exec work/elevate --reuid 0 bash -c 'exec 137>&-; id -u; read -r'");
    assert_eq!(job.line(), "0");
    job.kill_wrapper();
    assert!(site.is_busy_for(60));
    job.finish();
    eventually("the reservation lapses", || !site.is_busy_for(60));
}

#[test]
#[ignore = "system test"]
fn reservations_cross_process_namespaces() {
    let site = Site::on_tmpfs();
    let mut container = site.scratch.command("unshare");
    let mut container = Job::start(container.args(["--pid", "--fork", "--mount-proc", "--kill-child", "env"]));
    let needs = site.needs(&site.root, 40).join(" ");
    container.obey(&format!("{HEADROOM} lease acquire --pid $$ {needs}"));
    container.obey(&format!(
        "mkfifo orphaned; {HEADROOM} run {needs} -- sh -c 'kill -KILL $PPID; echo >orphaned; exec sleep 600'"
    ));
    container.obey("cat orphaned >/dev/null");
    assert_eq!(site.leases().len(), 2);
    container.finish();
    eventually("both lapse with the container", || site.leases().is_empty());
}
