//! The three entry points, as another controller sees them.

use serde_json::{Value, json};

use crate::documents::{CANDIDATE, INVESTIGATION, SAMPLE};
use crate::shapes::{PRIVATE, damaged, has_fields};
use crate::site::{PRESSURE, SCAN, STORAGE, Site};
use crate::support::litai::example;
use crate::support::{Ran, Run, USER};

/// The flags of each entry point, a sound request, and the most bytes that it may have.
fn entry_points(site: &Site) -> [(Vec<&'static str>, Value, usize); 3] {
    let mut storage = example("request");
    storage["paths"] = site.health["paths"].clone();
    storage["timeout_ms"] = json!(60_000);
    let addressed = |mut request: Value, schema: &str| {
        request["schema"] = json!(schema);
        request["os_family"] = json!("linux");
        request["nonce"] = storage["nonce"].clone();
        request
    };
    let window = json!({ "sustained_samples": 2, "sample_interval_ms": 0 });
    let pressure = addressed(window, "literate-ai/worker-pressure-request@1");
    let mut scan = addressed(site.health["cleanup"].clone(), "literate-ai/worker-cleanup-request@1");
    scan["roots"][0].as_object_mut().unwrap().remove("cleanup_command");
    [
        (vec![STORAGE, "--timeout-ms", "60000"], storage, 16 << 10),
        (vec![PRESSURE], pressure, 4 << 10),
        (vec![SCAN], scan, 64 << 10),
    ]
}

fn ask(site: &Site, flags: &[&str], request: &str) -> Ran {
    site.scratch.headroom().args(flags).run_with(request)
}

#[test]
fn a_request_with_any_damaged_field_gets_no_reply() {
    let site = Site::local();
    for (flags, request, _) in entry_points(&site) {
        for (fault, request) in damaged(&request, &[]) {
            let ran = ask(&site, &flags, &request.to_string()).omits(PRIVATE);
            assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""), "{flags:?}: {fault}");
        }
    }
}

#[test]
fn a_request_may_fill_its_limit_and_every_byte_enters_the_digest() {
    let site = Site::local();
    for (flags, request, limit) in entry_points(&site) {
        let request = request.to_string();
        let padded = request.clone() + &" ".repeat(limit - request.len());
        let hashed = site.scratch.command("sha256sum").run_with(&padded).stdout;
        assert_eq!(ask(&site, &flags, &padded).ok().json()["request_identity"], format!("sha256:{}", &hashed[..64]));
        assert_eq!(ask(&site, &flags, &(padded + " ")).exits(2).stdout, "");
    }
}

#[test]
fn each_reply_has_exactly_its_fields() {
    let site = Site::local();
    site.scratch.write("workspace/jobs/old/.done", "x");
    let [storage, pressure, scan] = entry_points(&site).map(|(flags, request, _)| {
        ask(&site, &flags, &request.to_string()).ok().omits(site.scratch.path().to_str().unwrap())
    });
    assert_eq!(storage.stdout, storage.json().to_string());
    let (storage, pressure, scan) = (storage.json(), pressure.json(), scan.json());
    has_fields(&storage, "schema request_identity os_family samples");
    has_fields(&storage["samples"][0], SAMPLE);
    has_fields(&storage["samples"][0]["quotas"][0], "domain available_bytes available_inodes");
    has_fields(&pressure, "schema request_identity os_family samples");
    let metrics = "cpu_utilization_basis_points available_memory_bytes paging_bytes_per_second progress queue_depth";
    has_fields(&pressure["samples"][0], &format!("observed_at_ms gpus {metrics}"));
    has_fields(&scan, "schema request_identity os_family investigation");
    has_fields(&scan["investigation"], INVESTIGATION);
    has_fields(&scan["investigation"]["candidates"][0], CANDIDATE);
}

#[test]
#[ignore = "system test"]
fn a_receiver_that_can_have_no_watchdog_ends_with_no_reply() {
    use std::os::unix::process::CommandExt;
    let site = Site::local();
    for (flags, request, _) in entry_points(&site) {
        let mut command = site.scratch.command("prlimit");
        command.uid(USER).gid(USER).arg("--nproc=1").arg(site.scratch.public_headroom()).args(flags);
        assert_eq!(command.run_with(request.to_string()).exits(124).stdout, "");
    }
}
