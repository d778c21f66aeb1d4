//! A Windows worker: Wine's cmd.exe as the login shell. `scripts/cross-test` runs these.

use std::env;
use std::fs::{self, File, FileTimes};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::sshd::{LOGIN, Setup, Sshd};
use crate::support::{Run, Scratch};
use crate::{check, fails, status};

const RECEIVER: &str = "receivers/headroom-x86_64-pc-windows-gnu";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is unset: run this through scripts/cross-test"))
}

fn windows_worker(scratch: &Scratch) -> Sshd {
    let (prefix, wine) = (variable("CROSS_WINE_PREFIX"), variable("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER"));
    // Wine would escape the quotes of an argument, which Windows' sshd does not. Exit statuses collapse to 0.
    let shell =
        scratch.install("shell", format!("#!/bin/sh\nCROSS_WINE_PREFIX={prefix} LINE=$2 {wine} cmd /c %LINE%\ntrue"));
    scratch.write(RECEIVER, fs::read(variable("HEADROOM_WINDOWS")).unwrap());
    // The Wine prefix is root's.
    let prepare =
        format!("users=$(sed '/^{LOGIN}:/s/:[0-9]*:[0-9]*:/:0:0:/' /etc/passwd); echo \"$users\" >/etc/passwd");
    Sshd::with(scratch, &Setup { shell: shell.to_str(), prepare: &prepare, ..Setup::default() })
}

fn check_drive(scratch: &Scratch, sshd: &Sshd) -> Command {
    let mut command = check(scratch);
    command.args(sshd.flags("worker")).arg(r"C:\").env("HEADROOM_RECEIVERS", scratch.join("receivers"));
    command
}

fn write_old(path: &Path) {
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 86_400);
    File::create(path).unwrap().set_times(FileTimes::new().set_modified(long_ago)).unwrap();
}

#[test]
#[ignore = "system test"]
fn windows_is_detected_and_staged_once() {
    let scratch = Scratch::new();
    let sshd = windows_worker(&scratch);
    let directory = scratch.dir("remote-home/.headroom-receivers");
    let [unused, used] = ["0", "1"].map(|digit| directory.join(format!("headroom-{}.exe", digit.repeat(64))));
    [&unused, &used].into_iter().for_each(|path| write_old(path));
    fs::write(used.with_extension("used"), "").unwrap();

    let result = check_drive(&scratch, &sshd).args(["--json", "--verbose"]).run().ok().result();
    assert_eq!((status(&result), result["observation"]["os_family"].as_str()), ("measured", Some("windows")));
    assert_eq!((unused.exists(), used.exists()), (false, true));

    let logins = sshd.logins();
    scratch.write("empty.toml", "[defaults]\nos = \"windows\"");
    check_drive(&scratch, &sshd).run().ok();
    assert_eq!(sshd.logins(), logins + 1);
}

#[test]
#[ignore = "system test"]
fn windows_with_no_receiver_says_which_it_needs() {
    let scratch = Scratch::new();
    let sshd = windows_worker(&scratch);
    fs::remove_file(scratch.join(RECEIVER)).unwrap();
    fails(&mut check_drive(&scratch, &sshd), "unsupported", "headroom-x86_64-pc-windows-gnu");
}

#[test]
#[ignore = "system test"]
fn windows_uses_an_installed_receiver() {
    let scratch = Scratch::new();
    let sshd = windows_worker(&scratch);
    fs::rename(scratch.join(RECEIVER), sshd.home.join("headroom.exe")).unwrap();
    check_drive(&scratch, &sshd).arg("--no-staging").run().ok();
}

#[test]
#[ignore = "system test"]
fn an_upload_with_another_digest_does_not_publish_itself() {
    let scratch = Scratch::new();
    let upload = scratch.write("staged/partial-1.exe", fs::read(variable("HEADROOM_WINDOWS")).unwrap());
    let mut wine = scratch.command(variable("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER"));
    wine.arg(&upload).args(["--exchange", "publish", &"0".repeat(64)]).run().exits(2);
    assert!(upload.exists());
}
