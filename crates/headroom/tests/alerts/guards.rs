//! The rules that a state file and its directory must meet.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::support::{Run, Scratch, names_in};
use crate::{holding, state_path};

#[track_caller]
fn refuses(scratch: &Scratch, state: impl AsRef<Path>, why: &str) {
    let ran = holding(scratch, state.as_ref()).run().exits(3).says("HOLD").says(why);
    assert!(!ran.stderr.contains("headroom-test-"), "{ran:?}");
}

#[test]
fn new_files_are_private_whatever_the_umask() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let mut shell = scratch.command("sh");
    shell.args(["-c", r#"umask 0; exec "$0" check . --alert-state '~/alerts.json'"#, crate::support::HEADROOM]);
    shell.env("HOME", state.parent().unwrap()).run().omits("not updated");
    let lock = state.with_file_name(".alerts.json.lock");
    for file in [&state, &lock] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(fs::read(lock).unwrap(), [0]);
}

#[test]
fn the_path_must_be_direct_and_is_never_created() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    let directory = state.parent().unwrap();
    symlink(scratch.dir("elsewhere/inner").parent().unwrap(), directory.join("link")).unwrap();
    refuses(&scratch, "state/alerts.json", "absolute");
    refuses(&scratch, directory.join("../state/alerts.json"), "absolute");
    refuses(&scratch, directory.join("absent/alerts.json"), "does not exist");
    refuses(&scratch, directory.join("link/alerts.json"), "through a link");
    refuses(&scratch, directory.join("link/inner/alerts.json"), "through a link");
    assert_eq!(names_in(directory), ["link"]);
    assert_eq!(names_in(&scratch.join("elsewhere")), ["inner"]);
}

#[test]
fn the_file_and_its_lock_must_be_regular_single_and_private() {
    for name in ["alerts.json", ".alerts.json.lock"] {
        let scratch = Scratch::new();
        let state = state_path(&scratch);
        holding(&scratch, &state).run().exits(1);
        let (file, aside) = (state.with_file_name(name), scratch.join("aside"));
        let content = fs::read(&file).unwrap();

        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        refuses(&scratch, &state, "chmod 600");
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        fs::hard_link(&file, &aside).unwrap();
        refuses(&scratch, &state, "hard link");
        fs::remove_file(&file).unwrap();
        symlink(&aside, &file).unwrap();
        refuses(&scratch, &state, "not a regular file");
        fs::remove_file(&file).unwrap();
        Command::new("mkfifo").arg(&file).run().ok();
        refuses(&scratch, &state, "not a regular file");
        assert_eq!(fs::read(&aside).unwrap(), content);
    }
}

#[test]
fn the_wait_for_the_lock_ends() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    holding(&scratch, &state).run().exits(1);
    let lock = File::open(state.with_file_name(".alerts.json.lock")).unwrap();
    lock.lock().unwrap();
    refuses(&scratch, &state, "locked");
}

#[test]
#[ignore = "system test"]
fn another_users_file_is_refused() {
    let scratch = Scratch::new();
    let state = state_path(&scratch);
    holding(&scratch, &state).run().exits(1);
    std::os::unix::fs::chown(&state, Some(crate::support::USER), None).unwrap();
    refuses(&scratch, &state, "another user");
}

/// Stops an update once it has staged its file, calls `meddle`, and lets it go on.
#[cfg(target_os = "linux")]
fn update_during(scratch: &Scratch, state: &Path, meddle: impl FnOnce()) -> crate::support::Ran {
    let check = holding(scratch, state);
    let mut traced = scratch.command("strace");
    traced.args(["-f", "-o", "trace", "-e", "trace=fsync", "-e", "inject=fsync:signal=STOP:when=1"]);
    traced.arg(check.get_program()).args(check.get_args());
    let stopped = || {
        let trace = fs::read_to_string(scratch.join("trace")).ok()?;
        trace.lines().find(|line| line.contains("stopped by SIGSTOP"))?.split(' ').next()?.parse().ok()
    };
    std::thread::scope(|scope| {
        let update = scope.spawn(|| traced.run());
        crate::support::eventually("the update is staged", || stopped().is_some());
        meddle();
        crate::support::process::signal("CONT", stopped().unwrap());
        update.join().unwrap()
    })
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "system test"]
fn a_file_lock_or_directory_that_changes_during_an_update_refuses_it() {
    for (script, is_refused) in [
        ("touch state/unrelated", false),
        ("cp -p state/alerts.json copy; mv copy state/alerts.json", true),
        ("echo >>state/alerts.json", true),
        ("cp -p state/.alerts.json.lock copy; mv copy state/.alerts.json.lock", true),
        ("mv state old; cp -a old state; rm state/.*.tmp", true),
    ] {
        let scratch = Scratch::new();
        let state = state_path(&scratch);
        holding(&scratch, &state).run().exits(1);
        let mut left = Vec::new();
        let ran = update_during(&scratch, &state, || {
            scratch.command("sh").args(["-ec", script]).run().ok();
            left = fs::read(&state).unwrap();
        });
        assert_eq!(ran.code, Some(if is_refused { 3 } else { 1 }), "{script}: {ran:?}");
        assert_eq!(ran.says("HOLD").stderr.contains("something else changed it"), is_refused, "{script}");
        assert_eq!(fs::read(&state).unwrap() == left, is_refused, "{script}");
        assert!(names_in(state.parent().unwrap()).iter().all(|name| !name.ends_with(".tmp")), "{script}");
    }
}
