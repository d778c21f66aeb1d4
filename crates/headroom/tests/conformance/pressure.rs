//! Decisions on a provider's pressure samples.

use serde_json::{Value, json};

use crate::shapes::{damaged, with};
use crate::site::{FREE, PRESSURE, SCAN, STORAGE, Site, alerts, measured, missing, pressure_reply, storage_reply};
use crate::support::Run;

/// The sound reply, with these fields changed in every sample.
fn sustained(changes: &[(&str, Value)]) -> Value {
    let mut reply = pressure_reply();
    for sample in reply["samples"].as_array_mut().unwrap() {
        for (pointer, value) in changes {
            *sample = with(sample, pointer, value.clone());
        }
    }
    reply
}

fn thrashing() -> Value {
    sustained(&[("/available_memory_bytes", measured(1)), ("/paging_bytes_per_second", measured(1 << 40))])
}

#[test]
fn load_matters_only_with_impact_and_only_a_critical_finding_holds() {
    let site = Site::provided();
    let busy = || ("/cpu_utilization_basis_points", measured(10_000));
    let low = || ("/available_memory_bytes", measured(1));
    let full_gpu = || ("/gpus/0/free_memory_bytes", measured(1));
    let stalled = || ("/progress", measured(7));
    for (reply, code, expected) in [
        (sustained(&[busy(), full_gpu()]), 0, None),
        (sustained(&[busy(), stalled()]), 0, Some("cpu sustained-load-impact")),
        (with(&sustained(&[busy()]), "/samples/1/queue_depth", measured(1)), 0, Some("cpu sustained-load-impact")),
        (sustained(&[low()]), 0, Some("memory memory-reserve-low")),
        (sustained(&[low(), stalled()]), 1, Some("memory sustained-memory-pressure")),
        (thrashing(), 1, Some("memory sustained-memory-pressure")),
        (sustained(&[low(), ("/paging_bytes_per_second", missing("denied"))]), 1, Some("paging probe-denied")),
        (sustained(&[full_gpu(), stalled()]), 0, Some("gpu gpu-memory-impact")),
        (sustained(&[("/gpus/0/allocation_failed", json!(true))]), 1, Some("gpu gpu-allocation-failed")),
    ] {
        site.answer(PRESSURE, &reply);
        let result = site.inspect().exits(code).result();
        assert_eq!(alerts(&result), expected.as_slice());
        assert_eq!(result["decision"], if code == 0 { "proceed" } else { "hold" });
        assert_eq!(result["assessment"]["decision"], "proceed");
    }
}

#[test]
fn each_flag_requires_its_own_metric() {
    let mut site = Site::provided();
    let metrics = [
        ("cpu", "/cpu_utilization_basis_points"),
        ("memory", "/available_memory_bytes"),
        ("gpu", "/gpus/0/free_memory_bytes"),
    ];
    for (lost, pointer) in metrics {
        site.answer(PRESSURE, &sustained(&[(pointer, missing("unsupported"))]));
        for (required, _) in metrics {
            for (name, _) in metrics {
                site.health["pressure"][format!("require_{name}")] = json!(name == required);
            }
            let result = site.inspect().exits(i32::from(lost == required)).result();
            assert_eq!(alerts(&result), [format!("{lost} probe-unsupported")]);
        }
    }
}

#[test]
fn a_damaged_reply_is_unknown_but_a_sample_may_have_more_fields() {
    let site = Site::provided();
    let tolerated = ["/samples/0 has an unknown field", "/samples/0/gpus/0 has an unknown field"];
    for (fault, reply) in damaged(&pressure_reply(), &[]) {
        site.answer(PRESSURE, &reply);
        let ran = site.inspect();
        if tolerated.contains(&fault.as_str()) {
            ran.ok();
        } else {
            assert_eq!(ran.code, Some(1), "{fault}");
            assert_eq!(ran.result()["pressure"]["findings"][0]["reason"], "probe-malformed", "{fault}");
        }
    }
}

#[test]
fn a_pressure_hold_outranks_a_storage_retry() {
    let site = Site::provided();
    site.answer(PRESSURE, &thrashing());
    site.answer(STORAGE, &with(&storage_reply(), "/samples/0/available_bytes", missing("denied")));
    let result = site.inspect().exits(1).result();
    assert_eq!([&result["assessment"]["decision"], &result["cause"]], ["retry-after-recheck", "worker"]);
}

#[test]
fn an_overloaded_provider_is_asked_for_half_the_time_and_one_level() {
    let mut site = Site::provided();
    site.health["capacity"]["warning_headroom_bytes"] = json!(FREE + 1);
    site.inspect().ok();
    site.answer(PRESSURE, &thrashing());
    site.inspect().exits(1);
    let budgets = site.requests(SCAN).into_iter().map(|it| json!([it["deadline_ms"], it["maximum_depth"]]));
    assert_eq!(budgets.collect::<Value>(), json!([[60_000, 16], [30_000, 1]]));
}

#[test]
fn an_incident_is_reported_once_survives_a_lost_probe_and_recovers_on_evidence() {
    let site = Site::provided();
    let jitter = with(&thrashing(), "/samples/0/available_memory_bytes", measured(0));
    for (reply, code, expected) in [
        (thrashing(), 1, json!([["critical", "initial", "hold"]])),
        (jitter, 1, json!([])),
        (sustained(&[("/available_memory_bytes", missing("denied"))]), 1, json!([["unknown", "changed", "hold"]])),
        (thrashing(), 1, json!([["critical", "escalated", "hold"]])),
        (sustained(&[("/available_memory_bytes", measured(1))]), 0, json!([["warning", "improved", "proceed"]])),
        (pressure_reply(), 0, json!([["healthy", "recovered", "proceed"]])),
    ] {
        site.answer(PRESSURE, &reply);
        let ran = site.command(&["worker", "health"]).arg("--alert-state").arg(site.scratch.join("state")).run();
        let result = ran.exits(code).result();
        let events = result["events"].as_array().unwrap().iter();
        assert_eq!(events.map(|it| json!([it["health"], it["transition"], it["impact"]])).collect::<Value>(), expected);
    }
}
