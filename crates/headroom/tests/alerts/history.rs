//! Events from `check --alert-state` and `--alert-dir`.

use serde_json::{Value, json};

use crate::support::{Run, Scratch, names_in};
use crate::{TOO_MUCH, holding, news, on_work, read_json, state_path};

fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn an_incident_is_reported_once_and_holds_every_time() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let first = holding(&scratch, &state).arg("--json").run().exits(1).result();
    let second = holding(&scratch, &state).arg("--json").run().exits(1).result();
    assert_eq!(news(&first), ["initial critical"]);
    assert_eq!(second["events"], json!([]));
    assert_eq!(second["alert_history"]["suppressed"], first["events"].as_array().unwrap().len());
    assert_eq!(second["alerts"].as_array().unwrap().len(), first["alerts"].as_array().unwrap().len());
    holding(&scratch, &state).run().exits(1).says("No new transitions");
}

#[test]
fn events_and_state_have_litais_fields_and_no_path() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let result = holding(&scratch, &state).arg("--json").run().omits("headroom-test-").result();
    let (event, stored) = (&result["events"][0], read_json(&state));
    assert_eq!(
        keys(event),
        "findings health impact job_identity next_action observation_identity policy_identity previous_health \
         reasons resource role schema transition worker_id"
    );
    assert_eq!((&event["impact"], &event["reasons"]), (&json!("hold"), &json!(["capacity-deficit"])));
    assert_eq!(event["observation_identity"], result["assessment"]["observation_identity"]);
    assert_eq!(
        keys(&stored),
        "completed_at_ms job_identity metrics observation_identity policy_identity recorded_at_ms schema \
         started_at_ms worker_id"
    );
    assert_eq!(stored["schema"], "literate-ai/private-worker-alert-history@1");
    let record = json!({"role": "path-1", "resource": "bytes", "health": "critical", "reasons": ["capacity-deficit"]});
    assert_eq!(stored["metrics"][0], record);
    assert_eq!(std::fs::read_to_string(&state).unwrap(), format!("{stored}\n"));
    assert_eq!(names_in(state.parent().unwrap()), [".alerts.json.lock", "alerts.json"]);
}

#[test]
fn a_lost_measurement_is_unknown_until_a_real_one_recovers() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let check = || on_work(&scratch, "check").args(["./work", "--json", "--alert-state"]).arg(&state).run();
    let work = scratch.dir("work");
    assert!(news(&check().ok().result()).is_empty());
    std::fs::remove_dir(work).unwrap();
    assert_eq!(news(&check().result()), ["changed unknown"]);
    assert_eq!(check().result()["events"], json!([]));
    scratch.dir("work");
    assert_eq!(news(&check().ok().result()), ["recovered healthy"]);
}

#[test]
fn another_job_or_a_day_resets_visibly() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let job = format!("sha256:{}", "a".repeat(64));
    holding(&scratch, &state).args(["--job-identity", &job]).run().exits(1);
    holding(&scratch, &state).run().exits(1).says("reset (context-changed)").says("initial");

    let mut stored = read_json(&state);
    for time in ["started_at_ms", "completed_at_ms", "recorded_at_ms"] {
        stored[time] = json!(stored[time].as_u64().unwrap() - 86_400_000);
    }
    std::fs::write(&state, stored.to_string()).unwrap();
    let result = holding(&scratch, &state).arg("--json").run().exits(1).result();
    assert_eq!(result["alert_history"]["reset_reason"], "history-expired");
    assert_eq!(news(&result), ["initial critical"]);
}

#[test]
fn bad_state_is_left_alone_and_the_result_is_still_printed() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    holding(&scratch, &state).run().exits(1);
    let good = read_json(&state);
    let with = |field: &str, value: Value| {
        let mut changed = good.clone();
        changed[field] = value;
        changed.to_string()
    };
    let records = |count: usize| {
        let record =
            |n| json!({"role": format!("r{n:03}"), "resource": "bytes", "health": "healthy", "reasons": ["ok"]});
        (0..count).map(record).collect()
    };
    for (content, why) in [
        ("my private notes".to_owned(), "malformed"),
        (String::new(), "malformed"),
        (good.to_string().replacen('{', r#"{"worker_id":"twice","#, 1), "malformed"),
        (good.to_string() + &" ".repeat(64 << 10), "larger"),
        (with("extra", json!(1)), "malformed"),
        (with("metrics", records(81)), "1 to 80"),
        (with("metrics", records(1)), "names a role"),
        (with("worker_id", json!("private-worker")), "another worker"),
        (with("recorded_at_ms", json!(1u64 << 60)), "future"),
    ] {
        std::fs::write(&state, &content).unwrap();
        let ran = holding(&scratch, &state).arg("--json").run().exits(3).says(why).omits("private");
        assert!(ran.stderr.contains("worker.health_alert_state_invalid"), "{ran:?}");
        let result = ran.result();
        assert_eq!((&result["decision"], &result["alert_history"]["recorded"]), (&json!("hold"), &json!(false)));
        assert_eq!(std::fs::read_to_string(&state).unwrap(), content);
    }
}

#[test]
fn a_fleet_has_one_file_for_each_worker() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let directory = state.parent().unwrap();
    let config = scratch.write("fleet.toml", "[workers.one]\n[workers.two]\n");
    scratch.dir("work");
    let sweep = |flag: &str, place| {
        let mut command = on_work(&scratch, "check");
        command.args(["--all", "--json", "--need", TOO_MUCH, "--config"]).arg(&config).arg(flag).arg(place).run()
    };
    sweep("--alert-state", &*state).exits(3).says("--alert-dir");
    let events = || -> Vec<_> {
        sweep("--alert-dir", directory).exits(1).json_lines().iter().map(|line| news(&line["result"])).collect()
    };
    assert_eq!(events(), [["initial critical"]; 2]);
    assert_eq!(events().concat(), [""; 0]);
    assert_eq!(names_in(directory), [".one.json.lock", ".two.json.lock", "one.json", "two.json"]);
}

#[test]
fn pressure_shares_the_history_and_may_be_removed() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let low_memory = "[defaults.pressure]\nsamples = 2\ninterval = \"20ms\"\nmin_memory = \"900P\"\n";
    let events = |config: &str| {
        let mut check = on_work(&scratch, "check");
        check.args([".", "--timeout", "20s", "--json", "--config"]).arg(scratch.write("pressure.toml", config));
        let result = check.arg("--alert-state").arg(&state).run().result();
        assert_eq!(result["alert_history"]["recorded"], true);
        let events = result["events"].as_array().unwrap().iter();
        events
            .filter(|event| event["resource"] == "memory" || event["resource"] == "paging")
            .cloned()
            .collect::<Vec<_>>()
    };
    let first = &events(low_memory)[0];
    assert_eq!((&first["role"], &first["transition"]), (&json!("worker"), &json!("initial")));
    assert_eq!(events("")[0]["reasons"], json!(["no-current-measurement"]));
    assert!(events("").is_empty());
}
