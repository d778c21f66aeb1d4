//! The catalog's ssh and remote entries. The transport is a script, so nothing connects anywhere.

use std::fs;

use serde_json::json;

use crate::site::{Site, missing};
use crate::support::Run;

/// Logs its arguments, and runs the last as a login shell would.
const TRANSPORT: &str =
    "#!/bin/sh\nprintf '%s\\n' \"$@\" >>\"$HOME/transport.log\"\nshift $(($# - 1))\nexec sh -c \"$1\"\n";

fn ssh_site() -> Site {
    let mut site = Site::local().without("pressure");
    site.health["worker_id"] = json!("ssh-1");
    site.catalog["workers"][2]["transport"] = json!("own-transport");
    site.scratch.public_headroom();
    site.install("own-transport", TRANSPORT);
    site
}

#[test]
fn an_ssh_entry_is_reached_through_its_transport_with_no_python() {
    let mut site = ssh_site();
    site.health["python_executable"] = json!("/absent/python");
    let result = site.inspect().ok().omits("builder.invalid").result();
    assert_eq!(result["observation"]["samples"][0]["available_bytes"]["status"], "measured");
    let log = fs::read_to_string(site.scratch.join("home/transport.log")).unwrap();
    assert!(log.lines().any(|word| word == "ci@builder.invalid") && !log.contains("/absent/python"), "{log}");

    site.health["python_executable"] = json!(null);
    assert_ne!(site.inspect().result()["assessment"]["policy_identity"], result["assessment"]["policy_identity"]);
}

#[test]
fn a_worker_that_runs_another_system_is_not_believed() {
    let mut site = ssh_site();
    site.health["os_family"] = json!("freebsd");
    site.inspect().exits(3).says("os_family");
    site.catalog["workers"][2]["requirements"]["os_family"] = json!(null);
    assert_eq!(site.inspect().exits(2).result()["cause"], "unknown");
    site.health["worker_id"] = json!("local-1");
    site.inspect().exits(3).says("another system");
}

#[test]
fn a_remote_entry_is_unsupported_and_nothing_is_done_here_in_its_place() {
    let mut site = ssh_site();
    let copy = json!(["own-transport", "{local_file}", "{remote_file}"]);
    site.catalog["workers"][2] = json!({
        "schema": "urn:literate-ai:schema:v2:execution-worker", "worker_id": "ssh-1", "kind": "remote",
        "target_profile": "host", "requirements": site.catalog["workers"][2]["requirements"], "parameters": [],
        "workspace": "/jobs", "lifecycle_executable": "/bin/lifecycle", "slots": 1,
        "reachability": {
            "schema": "urn:literate-ai:schema:v2:worker-reachability",
            "execute": ["own-transport", "{remote_command}"], "upload": copy, "download": copy,
        },
    });
    let result = site.inspect().exits(2).result();
    assert_eq!(result["observation"]["samples"][0]["available_bytes"], missing("unsupported"));
    site.command(&["worker", "cleanup", "plan"]).run().exits(3).says("unsupported");
    site.command(&["build"]).args(["--", "touch", "started"]).run().exits(75);
    assert!(!site.scratch.join("started").exists() && !site.scratch.join("home/transport.log").exists());
}
