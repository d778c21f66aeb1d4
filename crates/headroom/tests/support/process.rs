//! Processes that a test starts and then leaves running.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::Run;

/// A process that lives until it is dropped. It must wait for the end of its input.
pub struct Resident(pub Child);

impl Resident {
    pub fn launch(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).spawn().unwrap())
    }

    /// Returns once it has printed a line.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut resident = Self::launch(command.stdout(Stdio::piped()));
        let mut line = String::new();
        BufReader::new(resident.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "{command:?} ended early");
        resident
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// Sends a signal, by name. A minimal system has no `kill` but the shell's.
#[track_caller]
pub fn signal(name: &str, pid: u32) {
    Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).run().ok();
}

/// Whether the process whose id a script printed is gone, or a zombie.
#[track_caller]
pub fn has_ended(pid: &str) -> bool {
    let pid: u32 = pid.trim().parse().expect("one process id");
    if cfg!(target_os = "linux") {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
    } else {
        let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).run().stdout;
        state.trim().is_empty() || state.trim().starts_with('Z')
    }
}
