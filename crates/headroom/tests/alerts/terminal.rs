//! The live table and the reports, in tmux.

use std::process::Command;

use crate::disks::leave;
use crate::support::mounts::Mount;
use crate::support::{HEADROOM, Run, Scratch, eventually};

/// A tmux server of this test's own, with one window.
struct Terminal<'a>(&'a Scratch);

impl<'a> Terminal<'a> {
    fn open(scratch: &'a Scratch, columns: u16, lines: u16, arguments: &str) -> Self {
        Self::run(scratch, columns, lines, &format!("watch --interval 100ms {arguments}"))
    }

    fn run(scratch: &'a Scratch, columns: u16, lines: u16, arguments: &str) -> Self {
        let terminal = Self(scratch);
        let script = format!("trap : INT; {HEADROOM:?} {arguments}; echo status $?; sleep 600");
        let size = ["-x", &columns.to_string(), "-y", &lines.to_string()];
        terminal.tmux().args(["new-session", "-d"]).args(size).args(["sh", "-c", &script]).run().ok();
        terminal
    }

    fn tmux(&self) -> Command {
        let mut tmux = self.0.command("tmux");
        tmux.env("LC_ALL", "C.UTF-8").args(["-f", "/dev/null", "-S"]).arg(self.0.join("tmux"));
        tmux
    }

    #[track_caller]
    fn shows(&self, wanted: &[&str]) -> String {
        let mut screen = String::new();
        eventually(&format!("the screen shows {wanted:?}"), || {
            screen = self.tmux().args(["capture-pane", "-p"]).run().stdout;
            wanted.iter().all(|text| screen.contains(text))
        });
        screen
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux().arg("kill-server").run();
    }
}

#[test]
#[ignore = "system test"]
fn the_table_follows_a_filling_disk_and_fits_the_window() {
    let scratch = Scratch::new();
    let disk = Mount::tmpfs(&scratch, "disk", "size=100m");
    leave(&disk, 50 << 20);
    let terminal = Terminal::open(&scratch, 130, 20, "disk --reserve 20M");
    terminal.shows(&["PROCEED", "█████·····", "50%", "50 MiB", "TREND", "▁▁▁"]);
    leave(&disk, 10 << 20);
    terminal.shows(&["HOLD", "90%", "10 MiB", "critical (escalated"]);

    terminal.tmux().args(["resize-window", "-x", "75"]).run().ok();
    eventually("the note outlasts the trend", || !terminal.shows(&["10 MiB short"]).contains("TREND"));
    terminal.tmux().args(["resize-window", "-x", "40", "-y", "10"]).run().ok();
    eventually("the table is narrow", || !terminal.shows(&["HOLD", "10 MiB"]).contains("NOTE"));
    terminal.tmux().args(["send-keys", "C-c"]).run().ok();
    assert_eq!(terminal.shows(&["status 130"]).matches("WORKER").count(), 1);
}

#[test]
#[ignore = "system test"]
fn a_fleet_that_does_not_fit_shows_its_worst_workers() {
    let scratch = Scratch::new();
    let roles = |path: &str| format!("roles.workspace.path = {:?}\n", scratch.join(path));
    let fleet = format!("[workers.\"fine-[01-20]\"]\n{}[workers.lost]\n{}", roles("home"), roles("absent"));
    scratch.write("fleet.toml", fleet);
    let terminal = Terminal::open(&scratch, 80, 12, "--all --config fleet.toml --reserve 0 --warn 0");
    let screen = terminal.shows(&["20 proceed", "1 retry", "more, none worse"]);
    assert!(screen.lines().nth(3).unwrap().starts_with("lost"), "{screen}");
}

#[test]
#[ignore = "system test"]
fn a_narrow_report_breaks_at_spaces_and_gives_each_verdict_once() {
    for (workers, verdicts) in [("--worker w-1", 1), ("--all", 3)] {
        let scratch = Scratch::new();
        let disk = Mount::tmpfs(&scratch, "disk", "size=100m");
        leave(&disk, 10 << 20);
        scratch.write("empty.toml", "[workers.'w-[1-3]']");
        let terminal = Terminal::run(&scratch, 50, 40, &format!("check {workers} --need disk=50M"));
        let screen = terminal.shows(&["status 1", "`headroom why --worker w-1 disk`"]);
        assert_eq!(screen.matches("HOLD").count(), verdicts, "{screen}");
        assert!(!screen.contains("USED"), "{screen}");
        // -J joins the lines that the terminal itself had to break.
        let joined = terminal.tmux().args(["capture-pane", "-pJ"]).run().stdout;
        assert!(joined.lines().all(|line| line.trim_end().chars().count() <= 50), "{joined}");
    }
}
