//! A worker described by litai's two files, and a provider that answers for it with prepared replies.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::litai::{ROLES, example};
use crate::support::{Ran, Run, Scratch};

pub const STORAGE: &str = "--receive";
pub const PRESSURE: &str = "--pressure-receive";
pub const SCAN: &str = "--cleanup-investigate";
/// What the provider's one volume has free.
pub const FREE: u64 = 1000;

/// Logs each request, and binds the reply for that entry point to it.
const PROVIDER: &str = r#"cd "$0" && digest=$(tee -a "./$1.log" | sha256sum | cut -c-64) && echo >>"./$1.log" &&
    sed "s/DIGEST/$digest/" "./$1.reply""#;

pub fn measured(value: u64) -> Value {
    json!({ "status": "measured", "value": value })
}

pub fn missing(status: &str) -> Value {
    json!({ "status": status, "value": null })
}

pub fn quota(domain: &str, bytes: Value) -> Value {
    json!({ "domain": domain, "available_bytes": bytes, "available_inodes": missing("not-applicable") })
}

/// Every role on one volume, with no quota.
pub fn storage_reply() -> Value {
    let samples = ROLES.map(|role| {
        json!({
            "role": role, "volume": "disk", "total_bytes": 10 * FREE, "available_bytes": measured(FREE),
            "available_inodes": measured(FREE), "quotas": [quota("team", missing("not-applicable"))],
        })
    });
    reply("literate-ai/worker-storage-probe@1", "samples", json!(samples))
}

/// Two samples of a half-loaded machine with one GPU, whose work advances.
pub fn pressure_reply() -> Value {
    let samples = [1, 2].map(|step| {
        let gpu = json!({
            "device": "gpu-0", "utilization_basis_points": measured(10_000), "free_memory_bytes": measured(1 << 40),
            "allocation_failed": false,
        });
        json!({
            "observed_at_ms": step, "cpu_utilization_basis_points": measured(5000),
            "available_memory_bytes": measured(1 << 40), "paging_bytes_per_second": measured(0),
            "progress": measured(step), "queue_depth": measured(0), "gpus": [gpu],
        })
    });
    reply("literate-ai/worker-pressure-response@1", "samples", json!(samples))
}

/// One completed directory.
pub fn scan_reply() -> Value {
    let candidate = json!({
        "candidate_id": format!("sha256:{}", "c".repeat(64)), "root": "jobs", "kind": "directory", "bytes": 4096,
        "entries": 2, "ownership": "task-owned", "active_use": "inactive", "recovery": "rerun the job",
        "uncertainty": "configured completed-use marker present",
    });
    let investigation = json!({
        "schema": "literate-ai/worker-cleanup-investigation@1", "status": "complete", "scanned_entries": 2,
        "skipped_links": 0, "candidates": [candidate], "deletion_authorized": false,
    });
    reply("literate-ai/worker-cleanup-response@1", "investigation", investigation)
}

fn reply(schema: &str, field: &str, body: Value) -> Value {
    json!({ "schema": schema, "request_identity": "sha256:DIGEST", "os_family": "linux", field: body })
}

pub struct Site {
    pub scratch: Scratch,
    pub catalog: Value,
    pub health: Value,
}

impl Site {
    /// This machine, with pressure and cleanup policies and with no demand or margin. Its tool removes nothing.
    pub fn local() -> Self {
        let scratch = Scratch::new();
        let mut health = example("health-full");
        health["paths"] = json!(ROLES.map(|role| json!([role, scratch.dir(role)])));
        health["capacity"]["maximum_age_ms"] = json!(600_000);
        health["capacity"]["probe_timeout_ms"] = json!(60_000);
        health["capacity"]["warning_headroom_bytes"] = json!(0);
        health["pressure"]["sustained_samples"] = json!(2);
        health["pressure"]["sample_interval_ms"] = json!(0);
        health["cleanup"]["deadline_ms"] = json!(60_000);
        health["cleanup"]["roots"][0]["path"] = json!(scratch.dir("workspace/jobs"));
        health["cleanup"]["roots"][0]["cleanup_command"] = json!(["false", "{target}"]);
        let mut site = Self { scratch, catalog: example("workers"), health };
        for field in ["additional_bytes", "reserve_bytes", "minimum_free_basis_points"] {
            site.set_every_role(field, json!(0));
        }
        site
    }

    /// The same for a command worker, whose provider finds nothing wrong.
    pub fn provided() -> Self {
        let mut site = Self::local();
        site.health["worker_id"] = json!("command-1");
        site.health["health_command"] = json!({
            "schema": "literate-ai/private-worker-storage-command@1",
            "command": ["sh", "-c", PROVIDER, site.scratch.path()], "environment": [],
        });
        site.answer(STORAGE, &storage_reply());
        site.answer(PRESSURE, &pressure_reply());
        site.answer(SCAN, &scan_reply());
        site
    }

    pub fn without(mut self, policy: &str) -> Self {
        self.health.as_object_mut().unwrap().remove(policy);
        self
    }

    pub fn set_every_role(&mut self, field: &str, value: Value) {
        for role in self.health["capacity"]["roles"].as_array_mut().unwrap() {
            role[field] = value.clone();
        }
    }

    pub fn answer(&self, entry_point: &str, reply: &Value) {
        self.scratch.write(format!("{entry_point}.reply"), reply.to_string());
    }

    /// What the provider has been asked at one entry point.
    pub fn requests(&self, entry_point: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.scratch.join(format!("{entry_point}.log"))).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Puts a script on the `PATH` of [`Site::command`].
    pub fn install(&self, name: &str, script: &str) {
        self.scratch.install(format!("bin/{name}"), script);
    }

    /// Saves both files, and selects their worker after `words`.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.scratch.headroom();
        let path = format!("{}:{}", self.scratch.join("bin").display(), std::env::var("PATH").unwrap());
        command.args(words).env("PATH", path);
        command.arg("--worker-health-config").arg(self.scratch.write("health.json", self.health.to_string()));
        command.arg("--worker-config").arg(self.scratch.write("workers.json", self.catalog.to_string()));
        command
    }

    pub fn inspect(&self) -> Ran {
        self.command(&["worker", "health"]).run()
    }
}

/// The distinct `resource reason` pairs among a result's alerts.
pub fn alerts(result: &Value) -> Vec<String> {
    let word = |alert: &Value, field: &str| alert[field].as_str().unwrap().to_owned();
    let alerts = result["alerts"].as_array().unwrap().iter();
    let mut pairs: Vec<_> = alerts.map(|alert| word(alert, "resource") + " " + &word(alert, "reason")).collect();
    pairs.sort();
    pairs.dedup();
    pairs
}

/// The last line of stderr, as JSON.
#[track_caller]
pub fn last_diagnostic(ran: &Ran) -> Value {
    serde_json::from_str(ran.stderr.lines().last().unwrap_or_default()).unwrap_or_else(|_| panic!("{ran:?}"))
}
