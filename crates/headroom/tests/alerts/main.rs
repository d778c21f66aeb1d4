//! Alert history and `watch`.

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod clock;
#[cfg(target_os = "linux")]
mod disks;
#[cfg(unix)]
mod guards;
mod history;
#[cfg(target_os = "linux")]
mod terminal;
mod watch;
mod writers;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use support::Scratch;

/// More than any disk here has.
const TOO_MUCH: &str = "./work=900P";

/// A state file's path, with no link in it: the temporary directory may be behind one.
fn state_path(scratch: &Scratch) -> PathBuf {
    scratch.dir("state").canonicalize().unwrap().join("alerts.json")
}

/// `subcommand` on the directory `work`, with no reserve, so that only a need makes it short.
fn on_work(scratch: &Scratch, subcommand: &str) -> Command {
    let mut command = scratch.headroom();
    command.args([subcommand, "--reserve", "0", "--warn", "0"]);
    command
}

/// A check that holds, and is recorded in `state`.
fn holding(scratch: &Scratch, state: &Path) -> Command {
    scratch.dir("work");
    let mut command = on_work(scratch, "check");
    command.args(["--need", TOO_MUCH, "--alert-state"]).arg(state);
    command
}

/// The transition and health of each event about bytes. Which quotas can be read depends on the machine.
fn about_bytes<'a>(events: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let events = events.into_iter().filter(|event| event["resource"] == "bytes");
    events.map(|event| format!("{} {}", event["transition"], event["health"]).replace('"', "")).collect()
}

fn news(result: &Value) -> Vec<String> {
    about_bytes(result["events"].as_array().unwrap())
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
