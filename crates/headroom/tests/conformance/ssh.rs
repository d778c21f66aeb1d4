//! The catalog's ssh entry, through a real server.

use std::fs;

use serde_json::json;

use crate::site::Site;
use crate::sshd::{LOGIN, Setup, Sshd};
use crate::support::Run;

#[test]
#[ignore = "system test"]
fn health_and_jobs_are_the_workers_own() {
    let mut site = Site::local();
    // Only the worker sees this filesystem.
    let prepare = format!("mount -t tmpfs -o size=7m tmpfs {:?}", site.scratch.join("temp"));
    let sshd = Sshd::with(&site.scratch, &Setup { prepare: &prepare, ..Setup::default() });
    site.install("ssh", &format!("#!/bin/sh\nexec /usr/bin/ssh -F {:?} \"$@\"\n", sshd.config));
    site.health["worker_id"] = json!("ssh-1");
    site.catalog["workers"][2]["endpoint"] = json!(format!("{LOGIN}@builder.invalid"));

    let result = site.inspect().ok().omits("builder.invalid").result();
    let temp = &result["observation"]["samples"][2];
    assert_eq!((&temp["role"], &temp["total_bytes"], sshd.logins()), (&json!("temp"), &json!(7 << 20), 1));

    let workspace = fs::canonicalize(site.scratch.dir("remote-home/jobs")).unwrap();
    let job = site.command(&["build"]).args(["--", "sh", "-c", "id -un; pwd -P"]).run().ok();
    assert_eq!(job.stdout, format!("{LOGIN}\n{}\n", workspace.display()));

    site.catalog["workers"][2]["endpoint"] = json!("stranger@builder.invalid");
    // Its policy requires pressure evidence, and so holds.
    assert_eq!(site.inspect().exits(1).result()["observation"]["samples"][0]["available_bytes"]["status"], "denied");
}
