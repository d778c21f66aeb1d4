//! A receiver whose main thread has stalled, so that only its watchdog can answer.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::receiver::request;
use crate::support::{Run, Scratch, eventually};

/// A receiver that is held past its budget as it makes the pipe to its probe. `wrapper` starts it.
///
/// `strace` may let nobody see the exit until the hold is over, so the hold is short.
fn stalled(scratch: &Scratch, wrapper: &str) -> Command {
    let mut request = request(scratch);
    request["timeout_ms"] = json!(1000);
    let mut command = scratch.command("strace");
    command.args(["-D", "-o", "trace", "-e", "trace=pipe2", "-e", "inject=pipe2:delay_enter=5s"]);
    command.args(wrapper.split_whitespace()).arg(scratch.public_headroom()).args([
        "--receive",
        "--timeout-ms",
        "60000",
    ]);
    command.stdin(File::open(scratch.write("request", request.to_string())).unwrap());
    command
}

/// Asserts that the watchdog writes the timeout response.
fn answers_with(scratch: &Scratch, wrapper: &str) {
    // A loaded machine can miss the 100 ms that the response has.
    eventually("the watchdog answers", || {
        let ran = stalled(scratch, wrapper).run();
        ran.code == Some(0) && ran.json()["samples"][0]["available_bytes"]["status"] == "timed-out"
    });
}

#[test]
#[ignore = "system test"]
fn a_timeout_response_that_cannot_be_written_does_not_hold_the_receiver() {
    let scratch = Scratch::new();
    answers_with(&scratch, "");
    let (_reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while (&writer).write(b"x").is_ok() {}
    rustix::io::ioctl_fionbio(&writer, false).unwrap();
    let mut receiver = stalled(&scratch, "").stdout(writer).stderr(Stdio::null()).spawn().unwrap();
    eventually("the receiver ends", || receiver.try_wait().unwrap().is_some());
    assert_eq!(receiver.wait().unwrap().code(), Some(124));
}

#[test]
#[ignore = "system test"]
fn with_no_thread_to_bound_the_timeout_response_it_is_not_attempted() {
    let scratch = Scratch::new();
    // The limit counts all of a user's threads, so this user is no other run's.
    let user = 100_000 + std::process::id();
    let limited = |threads: u32| format!("setpriv --reuid {user} prlimit --nproc={threads}");
    answers_with(&scratch, &limited(3));
    assert_eq!(stalled(&scratch, &limited(2)).run().exits(124).stdout, "");
}
