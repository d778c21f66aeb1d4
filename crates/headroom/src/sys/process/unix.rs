use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions};

use super::children::{Slot, kill_children};
use super::{Event, Exit};

/// A running child. Dropping it kills its process group.
pub struct Child {
    pid: Pid,
    _slot: Slot,
    stdin: Option<OwnedFd>,
    stdout: Option<OwnedFd>,
    stderr: Option<OwnedFd>,
    unsent: VecDeque<u8>,
    closing: bool,
}

/// Starts `command` in a session of its own, where it cannot prompt on the caller's terminal.
pub fn spawn(mut command: Command) -> io::Result<Child> {
    let slot = Slot::take()?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    #[allow(clippy::zombie_processes, reason = "the table of children reaps it")]
    let mut child = command.spawn()?;
    let pid = Pid::from_child(&child);
    slot.fill(pid);
    let stdin = child.stdin.take().map(OwnedFd::from);
    stdin.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok(Child::new(pid, slot, stdin, stdout.into(), child.stderr.take().map(OwnedFd::from)))
}

/// Those that may be open besides stdio. They are handed out lowest first, and the limit may be a billion.
pub(super) fn inherited_descriptors() -> std::ops::Range<i32> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    3..limit.unwrap_or(u64::MAX).min(16_384) as i32
}

/// Kills every child and ends the process at once, whatever other threads hold.
pub fn exit_now(status: u8) -> ! {
    kill_children();
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status.into()) }
}

impl Child {
    pub(super) fn new(pid: Pid, slot: Slot, stdin: Option<OwnedFd>, stdout: OwnedFd, stderr: Option<OwnedFd>) -> Self {
        Self { pid, _slot: slot, stdin, stdout: Some(stdout), stderr, unsent: VecDeque::new(), closing: false }
    }

    /// Queues input, which [`Child::next_event`] writes as the child takes it.
    pub fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
    }

    /// Whether some queued input is still unwritten.
    pub fn is_sending(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// Closes stdin once the queued input is written.
    pub fn close_input(&mut self) {
        self.closing = true;
    }

    /// Waits at most `patience` for something to happen.
    pub fn next_event(&mut self, patience: Duration) -> io::Result<Event> {
        if !self.write_some() {
            return Ok(Event::InputRefused);
        }
        let stdin = self.stdin.as_ref().filter(|_| !self.unsent.is_empty());
        let pipes =
            [(self.stderr.as_ref(), PollFlags::IN), (self.stdout.as_ref(), PollFlags::IN), (stdin, PollFlags::OUT)];
        let mut polled: Vec<_> = pipes.iter().filter_map(|&(pipe, flags)| Some(PollFd::new(pipe?, flags))).collect();
        let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
        match rustix::event::poll(&mut polled, Some(&patience)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut ready = polled.iter().map(|pipe| !pipe.revents().is_empty());
        let [stderr_ready, stdout_ready, _] = pipes.map(|(pipe, _)| pipe.is_some() && ready.next() == Some(true));
        // Stdout goes first, so that a flood on stderr cannot starve it.
        if stdout_ready {
            return Ok(read_some(&mut self.stdout)?.map_or(Event::StdoutClosed, Event::Stdout));
        }
        if stderr_ready {
            return Ok(Event::Stderr(read_some(&mut self.stderr)?.unwrap_or_default()));
        }
        Ok(Event::Quiet)
    }

    /// How it ended, if it has. It stays unreaped, so that its group can still be killed safely.
    pub fn exit_status(&mut self) -> Option<Exit> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        match rustix::process::waitid(WaitId::Pid(self.pid), options) {
            Ok(None) | Err(Errno::INTR) => None,
            Ok(Some(status)) => Some(status.exit_status().map_or(Exit::Killed, Exit::Code)),
            Err(_) => Some(Exit::Killed),
        }
    }

    /// Returns false if the child will take no more of the queued input.
    fn write_some(&mut self) -> bool {
        if !self.unsent.is_empty() {
            let pipe = self.stdin.as_ref().ok_or(Errno::PIPE);
            match pipe.and_then(|pipe| rustix::io::write(pipe, self.unsent.make_contiguous())) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => {
                    (self.stdin, self.unsent) = (None, VecDeque::new());
                    return false;
                }
            }
        }
        if self.unsent.is_empty() {
            // A staged executable must not stay in memory for the life of its session.
            self.unsent.shrink_to_fit();
            self.stdin.take_if(|_| self.closing);
        }
        true
    }
}

/// Reads once from a ready pipe, and closes it at its end.
fn read_some(pipe: &mut Option<OwnedFd>) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(16 << 10);
    if let Some(open) = pipe {
        rustix::io::retry_on_intr(|| rustix::io::read(&*open, spare_capacity(&mut bytes)))?;
    }
    pipe.take_if(|_| bytes.is_empty());
    Ok(pipe.is_some().then_some(bytes))
}
