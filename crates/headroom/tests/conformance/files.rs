//! The catalog and the health file.

use serde_json::{Value, json};

use crate::shapes::{PRIVATE, damaged, has_fields, with};
use crate::site::{STORAGE, Site, last_diagnostic};
use crate::support::Run;
use crate::support::litai::example;

#[track_caller]
fn is_refused(site: &Site, fault: &str) {
    let ran = site.inspect();
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(3), ""), "{fault}");
    let envelope = last_diagnostic(&ran.omits(PRIVATE).omits(site.scratch.path().to_str().unwrap()));
    has_fields(&envelope, "schema ok command error");
    has_fields(&envelope["error"], "code message");
    assert_eq!(envelope["error"]["code"], "worker.health_input_invalid", "{fault}");
    assert_eq!(site.requests(STORAGE), [] as [Value; 0], "{fault}");
}

#[test]
fn any_damaged_field_of_the_health_file_refuses_before_the_probe() {
    let mut site = Site::provided();
    let sound = site.health.clone();
    for (fault, health) in damaged(&sound, &["/pressure", "/cleanup"]) {
        site.health = health;
        is_refused(&site, &fault);
    }
    site.health = sound;
    site.inspect().ok();
}

#[test]
fn any_damaged_field_of_the_catalog_refuses_before_the_probe() {
    let mut site = Site::provided();
    for (fault, catalog) in damaged(&site.catalog, &[]) {
        site.catalog = catalog;
        is_refused(&site, &fault);
    }
}

#[test]
fn values_just_outside_their_rules_refuse() {
    let mut site = Site::provided();
    site.health["pressure"]["sample_interval_ms"] = json!(5000);
    site.health["capacity"]["roles"][0]["additional_inodes"] = json!(1);
    let sound = site.health.clone();
    for (pointer, value) in [
        ("/schema", json!("literate-ai/private-worker-health@2")),
        ("/worker_id", json!("absent")),
        ("/os_family", json!(PRIVATE)),
        ("/os_family", json!("windows")),
        ("/paths/0/0", json!("output")),
        ("/paths/0/0", json!("another")),
        ("/paths/0/1", json!("relative")),
        ("/paths/0/1", json!("~/cache")),
        ("/paths/0/1", json!("/nul\0")),
        ("/python_executable", json!("python3")),
        ("/health_command/command", json!([])),
        ("/health_command/command/1", json!("{request_file}")),
        ("/capacity/roles/0/kind", json!("temp")),
        ("/capacity/roles/0/kind", json!("memory")),
        ("/capacity/roles/0/minimum_free_basis_points", json!(10_001)),
        ("/capacity/write_heavy", json!(false)),
        ("/capacity/maximum_age_ms", json!(59_999)),
        ("/capacity/maximum_age_ms", json!(3_600_001)),
        ("/capacity/probe_timeout_ms", json!(0)),
        ("/capacity/probe_timeout_ms", json!(60_001)),
        ("/capacity/maximum_retries", json!(11)),
        ("/pressure", Value::Null),
        ("/pressure/sustained_samples", json!(1)),
        ("/pressure/sustained_samples", json!(13)),
        ("/pressure/sample_interval_ms", json!(5001)),
        ("/pressure/cpu_warning_basis_points", json!(10_001)),
        ("/cleanup", Value::Null),
        ("/cleanup/roots", json!([])),
        ("/cleanup/roots/0/path", json!("jobs")),
        ("/cleanup/roots/0/ownership", json!("shared")),
        ("/cleanup/roots/0/recovery", json!("")),
        ("/cleanup/roots/0/recovery", json!("r".repeat(257))),
        ("/cleanup/roots/0/active_markers", json!([".done"])),
        ("/cleanup/roots/0/active_markers", json!(["a/b"])),
        ("/cleanup/roots/0/cleanup_command", json!(["false"])),
        ("/cleanup/roots/0/cleanup_command", json!(["false", "--path={target}"])),
        ("/cleanup/roots/0/cleanup_command", json!(["false", "{target}", "{target}"])),
        ("/cleanup/deadline_ms", json!(60_001)),
        ("/cleanup/maximum_entries", json!(0)),
        ("/cleanup/maximum_entries", json!(100_001)),
        ("/cleanup/maximum_depth", json!(17)),
    ] {
        let fault = format!("{pointer} is {value}");
        site.health = with(&sound, pointer, value);
        is_refused(&site, &fault);
    }
    site.health = sound;
    site.inspect().ok();
}

#[test]
fn the_published_files_send_the_published_identities_whatever_the_credential() {
    let mut site = Site::provided();
    site.health = example("health-command");
    let log = site.scratch.join(format!("{STORAGE}.log"));
    site.install("pool-health", &format!("#!/bin/sh\n(cat; echo) >>'{}'\n", log.display()));
    for token in ["first", "second"] {
        site.command(&["worker", "health"]).env("CI_POOL_TOKEN", token).run().exits(2);
    }
    let requests = site.requests(STORAGE);
    assert_eq!(requests.len(), 2);
    for request in requests {
        assert_eq!(
            [&request["worker_identity"], &request["policy_identity"]],
            [
                "sha256:470787baa554ab1228c0c3ce551593207a347bfb598e27f4e8fc6bfd996ee720",
                "sha256:f5120e315d51f6aa811a7a6c1db5b13aa4225e196e54cf8ccd9614326e2bd9aa",
            ]
        );
    }
}

#[test]
fn pressure_and_cleanup_are_no_part_of_the_policys_identity() {
    let identity = |site: &Site| site.inspect().ok().result()["assessment"]["policy_identity"].take();
    let site = Site::provided();
    let whole = identity(&site);
    let mut site = site.without("pressure").without("cleanup");
    assert_eq!(identity(&site), whole);
    site.health["paths"][0][1] = json!("/elsewhere");
    assert_ne!(identity(&site), whole);
}
