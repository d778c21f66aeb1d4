//! The three exchanges of a command worker, under one check's deadline.

use serde_json::json;

use crate::site::{PRESSURE, SCAN, STORAGE, Site};

/// Makes the provider sleep before it answers at these entry points.
fn delay(site: &mut Site, delays: &[(&str, u32)]) {
    let script = &mut site.health["health_command"]["command"][2];
    let cases: String =
        delays.iter().map(|(entry_point, seconds)| format!("{entry_point}) sleep {seconds};; ")).collect();
    *script = json!(format!("case $1 in {cases}esac; {}", script.as_str().unwrap()));
}

#[test]
fn slow_storage_leaves_pressure_its_own_time() {
    let mut site = Site::provided().without("cleanup");
    site.health["capacity"]["probe_timeout_ms"] = json!(8000);
    delay(&mut site, &[(STORAGE, 6), (PRESSURE, 3)]);
    site.inspect().ok();
}

#[test]
fn a_slow_scan_cannot_turn_a_warning_into_a_retry() {
    let mut site = Site::provided().without("pressure");
    for (field, value) in [("maximum_age_ms", 6000), ("probe_timeout_ms", 4000), ("warning_headroom_bytes", 5000)] {
        site.health["capacity"][field] = json!(value);
    }
    delay(&mut site, &[(SCAN, 30)]);
    assert_eq!(site.inspect().ok().result()["cleanup_investigation"]["status"], "unreachable");
}
