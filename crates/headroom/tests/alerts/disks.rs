//! Real filesystems that fill, empty and fail.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::mounts::Mount;
use crate::support::{Run, Scratch, names_in};
use crate::{news, read_json, state_path};

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;

/// Leaves exactly `free` bytes on a tmpfs of 100 MiB.
pub fn leave(disk: &Mount, free: u64) {
    let filler = disk.join("filler");
    File::create(&filler).unwrap();
    Command::new("fallocate").arg(format!("-l{}", 100 * MIB - free)).arg(filler).run().ok();
}

/// Crosses a reserve of 20 MiB by a hair twenty times, with one failed probe in between, and then clears it.
fn hover(config: &str) -> Vec<String> {
    let scratch = Scratch::new();
    let (state, disk) = (state_path(&scratch), Mount::tmpfs(&scratch, "disk", "size=100m"));
    let (work, config) = (scratch.dir("disk/work"), scratch.write("margin.toml", config));
    let mut events = Vec::new();
    let mut check = |status| {
        let mut command = scratch.headroom();
        command.args(["check", "disk/work", "--reserve", "20M", "--warn", "0", "--json", "--config"]).arg(&config);
        events.extend(news(&command.arg("--alert-state").arg(&state).run().exits(status).result()));
    };
    for crossing in 0..10 {
        leave(&disk, 20 * MIB - 4 * KIB);
        check(1);
        if crossing == 5 {
            fs::remove_dir(&work).unwrap();
            check(2);
            fs::create_dir(&work).unwrap();
        }
        leave(&disk, 20 * MIB + 4 * KIB);
        check(0);
    }
    for free in [21 * MIB - 4 * KIB, 21 * MIB, 20 * MIB + 4 * KIB] {
        leave(&disk, free);
        check(0);
    }
    events
}

#[test]
#[ignore = "system test"]
fn hovering_at_the_threshold_is_one_incident() {
    assert_eq!(hover(""), ["initial critical", "changed unknown", "changed critical", "recovered healthy"]);
}

#[test]
#[ignore = "system test"]
fn with_no_margin_every_crossing_is_an_event() {
    assert_eq!(hover("[defaults]\nrecovery_margin = \"0%\"\n").len(), 21);
}

#[test]
#[ignore = "system test"]
fn escalation_is_immediate_and_improvement_waits_for_the_margin() {
    let scratch = Scratch::new();
    let (state, disk) = (state_path(&scratch), Mount::tmpfs(&scratch, "disk", "size=100m"));
    for (free, expected) in [
        (40 * MIB, ""),
        (40 * MIB - 4 * KIB, "escalated warning"),
        (20 * MIB - 4 * KIB, "escalated critical"),
        (20 * MIB, ""),
        (21 * MIB, "improved warning"),
        (41 * MIB, ""),
        (42 * MIB, "recovered healthy"),
    ] {
        leave(&disk, free);
        let mut check = scratch.headroom();
        check.args(["check", "disk", "--reserve", "20M", "--warn", "20M", "--json", "--alert-state"]).arg(&state);
        assert_eq!(news(&check.run().result()).concat(), expected, "with {free} free");
    }
}

#[test]
#[ignore = "system test"]
fn a_full_state_directory_is_visible_and_hides_no_hold() {
    let scratch = Scratch::new();
    let disk = Mount::tmpfs(&scratch, "disk", "size=1m");
    let state = disk.join("alerts.json");
    let check = |state: &Path| {
        let mut check = scratch.headroom();
        check.env("TMPDIR", disk.path()).args(["check", "disk", "--alert-state"]).arg(state);
        check
    };
    check(&state).run().ok();
    let before = read_json(&state);
    fs::write(disk.join("filler"), vec![1; 1 << 20]).unwrap_err();

    check(&disk.join("new.json")).run().exits(3).says("HOLD").says("no room");
    check(&state).args(["--format", "nagios"]).run().exits(2).says("CRITICAL").says("no room");
    let result = check(&state).arg("--json").run().exits(3).says("no room").result();
    assert_eq!((&result["decision"], &result["cause"]), (&json!("hold"), &json!("worker")));
    assert_eq!(read_json(&state), before);
    assert_eq!(names_in(disk.path()), [".alerts.json.lock", ".new.json.lock", "alerts.json", "filler"]);

    let mut watch = scratch.headroom();
    watch.args(["watch", "disk", "--json", "--count", "3", "--interval", "0", "--alert-state"]).arg(&state);
    let watched = watch.run().exits(3);
    assert_eq!(crate::about_bytes(&watched.json_lines()), ["initial critical"]);
    assert_eq!(watched.stderr.matches("no room").count(), 1);
}

#[test]
#[ignore = "system test"]
fn a_state_directory_that_hangs_does_not_keep_back_the_result() {
    let scratch = Scratch::new();
    let image = scratch.join("image");
    Command::new("mkfs.ext4").arg("-q").arg(&image).arg("8M").run().ok();
    let disk = Mount::new(&scratch.dir("disk"), &["-o", "loop", image.to_str().unwrap()]);
    let freeze = |flag| Command::new("fsfreeze").arg(flag).arg(disk.path()).run().ok();
    freeze("--freeze");
    let ran = crate::holding(&scratch, &disk.join("alerts.json")).run();
    freeze("--unfreeze");
    ran.exits(3).says("HOLD").says("did not answer in time");
}
