//! A clock that a test, or a script that it starts, can move. It needs `faketime`.

use std::process::Command;

use super::{HEADROOM, Run, Scratch};

/// `headroom` on a wall clock that starts true.
pub fn headroom(scratch: &Scratch) -> Command {
    let mut command = scratch.command("faketime");
    // The variable that `faketime` sets would outrank the file.
    command.args(["-m", "-f", "+0", "env", "-u", "FAKETIME", HEADROOM]);
    command.env("FAKETIME_TIMESTAMP_FILE", scratch.write("clock", "+0"));
    command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    command
}

/// A shell command that puts the clock this many seconds from the true time.
pub fn setting(scratch: &Scratch, seconds: i32) -> String {
    format!("(cd {} && echo {seconds:+} >clock.new && mv clock.new clock)", scratch.path().display())
}

pub fn set(scratch: &Scratch, seconds: i32) {
    scratch.command("sh").args(["-c", &setting(scratch, seconds)]).run().ok();
}
