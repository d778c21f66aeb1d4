//! Growth that is not a job's own, and reservations that must outlast what happens to their entries.

use std::fs;

use crate::site::{Job, Site};
use crate::support::{HEADROOM, Run, USER, eventually};

fn job_as(site: &Site, user: u32, directory: &std::path::Path, units: u64) -> Job {
    Job::start(site.scratch.headroom_as(user).arg("run").args(site.needs(directory, units)))
}

#[test]
#[ignore = "system test"]
fn what_another_user_writes_in_a_jobs_directory_is_not_credited() {
    let site = Site::on_tmpfs();
    let shared = site.dir("shared");
    let mut job = job_as(&site, USER, &shared, 60);
    fs::write(shared.join("roots"), vec![0; 20 << 20]).unwrap();
    assert!(site.is_busy_for(21));
    job.write(&shared.join("own"), 30);
    assert!(site.is_busy_for(21) && !site.is_busy_for(19));
}

#[test]
#[ignore = "system test"]
fn a_directory_that_the_user_may_not_enter_costs_no_credit() {
    let site = Site::on_tmpfs();
    site.scratch.command("mkdir").args(["-m", "700", "work/lost+found"]).run().ok();
    let mut job = job_as(&site, USER, &site.root, 60);
    job.write(&site.root.join("output"), 50);
    assert!(!site.is_busy_for(30));
}

#[test]
#[ignore = "system test"]
fn nested_jobs_cannot_draw_on_a_reservation_twice() {
    // In another directory than the outer job's, and in its own when that has no baseline.
    for (neighbours, written) in [("rival", "elsewhere"), ("outer", "outer")] {
        let site = Site::on_tmpfs();
        let _rival = Job::start(&mut site.headroom_in(&["run"], &site.dir(neighbours), 35));
        let mut outer = Job::start(&mut site.headroom_in(&["run"], &site.dir("outer"), 50));
        let written = site.dir(written);
        let step = |name: &str| {
            let (needs, file) = (site.needs(&written, 40).join(" "), written.join(name));
            format!("{HEADROOM} run {needs} -- dd if=/dev/zero of={} bs=1M count=40; echo $?", file.display())
        };
        assert_eq!([outer.obey(&step("first")), outer.obey(&step("second"))], ["0", "75"], "{neighbours}");
    }
}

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
    let mut job = job_as(&site, USER, &site.root, 60);
    job.tell("exec work/elevate --reuid 0 bash -c 'exec 137>&-; id -u; read -r'");
    assert_eq!(job.line(), "0");
    job.kill_wrapper();
    assert!(site.is_busy_for(60));
    job.finish();
    eventually("the reservation lapses", || !site.is_busy_for(60));
}
