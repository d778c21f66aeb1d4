//! A completed target that a process still uses is spared, and is proposed once the process ends.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use crate::support::eventually;
use crate::{Jobs, idle};

fn assert_spared_while(holder: impl FnOnce(&Jobs, &Path) -> Command) {
    let jobs = Jobs::new();
    jobs.completed("idle");
    let resident = idle(&mut holder(&jobs, &jobs.completed("Held é")));
    eventually("the held target is spared", || jobs.plan() == (1, vec!["in-use".into()]));
    drop(resident);
    eventually("both targets are proposed", || jobs.plan().0 == 2);
}

#[test]
fn a_working_directory() {
    assert_spared_while(|jobs, target| {
        let mut command = jobs.0.headroom();
        command.current_dir(jobs.0.dir(target.join("deep")));
        command
    });
}

#[test]
fn an_open_file() {
    assert_spared_while(|jobs, target| {
        let mut command = jobs.0.headroom();
        command.stdout(File::create(target.join("log")).unwrap());
        command
    });
}

// On Linux a sibling test's fork could hold the copy open for writing, and it would not start.
#[cfg(not(target_os = "linux"))]
#[test]
fn a_running_program() {
    assert_spared_while(|jobs, target| {
        let copy = target.join("program.exe");
        std::fs::copy(crate::support::HEADROOM, &copy).unwrap();
        jobs.0.command(copy)
    });
}
