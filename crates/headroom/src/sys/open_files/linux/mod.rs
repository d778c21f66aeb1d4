//! Reads /proc.

mod binds;
mod process;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use super::unix::{SESSION_KEEPERS, is_in_reach, sight};
use super::{Held, Survey};
use binds::Binds;
use process::Process;

/// A process is unreadable for a moment between changing user and starting its program.
const SETTLE: Duration = Duration::from_millis(5);

pub fn survey(roots: &[&Path]) -> Survey {
    Surveyor::new(roots).and_then(Surveyor::run).unwrap_or_default()
}

struct Surveyor<'a> {
    roots: &'a [&'a Path],
    own_pid: u32,
    own_namespace: Option<PathBuf>,
    namespaces_read: HashSet<Option<PathBuf>>,
    binds: Binds,
    /// Socket inodes and a process that holds each.
    sockets: HashMap<u64, u32>,
    held: Vec<Held>,
}

impl<'a> Surveyor<'a> {
    fn new(roots: &'a [&'a Path]) -> io::Result<Self> {
        let own_pid = fs::read_link("/proc/self")?;
        Ok(Self {
            roots,
            own_pid: number(own_pid.as_os_str().as_bytes(), 10).unwrap_or(0) as u32,
            own_namespace: fs::read_link("/proc/self/ns/mnt").ok(),
            namespaces_read: HashSet::new(),
            binds: Binds::of(roots, &fs::read("/proc/self/mountinfo")?),
            sockets: HashMap::new(),
            held: Vec::new(),
        })
    }

    fn run(mut self) -> io::Result<Survey> {
        let mut pids = Vec::new();
        for entry in fs::read_dir("/proc")? {
            pids.extend(number(entry?.file_name().as_bytes(), 10).map(|pid| pid as u32));
        }
        let mut hidden = self.inspect_all(&pids);
        hidden.retain(|&(_, owner)| is_in_reach(owner));
        if !hidden.is_empty() {
            thread::sleep(SETTLE);
            let pids: Vec<u32> = hidden.iter().map(|&(pid, _)| pid).collect();
            hidden = self.inspect_all(&pids);
        }
        self.add_bound_sockets();
        Ok(Survey { held: self.held, sight: sight(hidden.into_iter().map(|(_, owner)| owner).collect()) })
    }

    /// Returns the processes that could not be read and might matter, with their owners.
    fn inspect_all(&mut self, pids: &[u32]) -> Vec<(u32, u32)> {
        let mut hidden = Vec::new();
        for &pid in pids {
            if self.inspect(pid).is_err() {
                hidden.extend(hidden_owner(pid).map(|owner| (pid, owner)));
            }
        }
        hidden
    }

    fn inspect(&mut self, pid: u32) -> io::Result<()> {
        let Some(mut process) = Process::open(pid, self.roots)? else {
            return Ok(());
        };
        let namespace = process.link(c"ns/mnt").ok();
        process.shares_our_paths = namespace == self.own_namespace;
        let outcome = process.collect(pid != self.own_pid);
        let sockets = process.sockets.iter().map(|&inode| (inode, pid));
        self.sockets.extend(sockets);
        self.held.append(&mut process.held);
        if !self.namespaces_read.contains(&namespace)
            && let Ok(mounts) = process.read(c"mountinfo")
        {
            self.namespaces_read.insert(namespace);
            let sources = self.binds.sources(&mounts);
            self.held.extend(sources.map(|path| by_path(pid, path)));
        }
        outcome
    }

    /// A daemon may hold nothing in a directory but the socket it listens on.
    fn add_bound_sockets(&mut self) {
        let table = fs::read("/proc/self/net/unix").unwrap_or_default();
        for line in table.split(|&byte| byte == b'\n') {
            if let Some(([.., inode], path)) = columns::<7>(line)
                && path.starts_with(b"/")
                && let Some(&pid) = number(inode, 10).and_then(|inode| self.sockets.get(&inode))
            {
                self.held.push(by_path(pid, as_path(path).into()));
            }
        }
    }
}

/// The owner of an unreadable process, unless it is gone or is no job.
fn hidden_owner(pid: u32) -> Option<u32> {
    // A security module may shield init even from root.
    if pid == 1 {
        return None;
    }
    let status = match fs::read(format!("/proc/{pid}/status")) {
        Ok(status) => status,
        Err(_) => return Some(rustix::fs::stat(format!("/proc/{pid}")).ok()?.st_uid),
    };
    let status = String::from_utf8_lossy(&status);
    let field = |key: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(key))?;
        Some(value.trim())
    };
    // Kernel threads and processes that have exited have no memory, and hold nothing.
    let is_lifeless = field("VmSize:").is_none() && field("Threads:") == Some("1");
    if is_lifeless || SESSION_KEEPERS.contains(&field("Name:")?) {
        return None;
    }
    field("Uid:")?.split_whitespace().nth(1)?.parse().ok()
}

fn by_path(pid: u32, path: PathBuf) -> Held {
    Held { pid, id: None, path: Some(path), deleted: None }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn number(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// The first `N` space-separated columns of a line, and the rest, which may hold spaces.
fn columns<const N: usize>(mut line: &[u8]) -> Option<([&[u8]; N], &[u8])> {
    let mut found = [&line[..0]; N];
    for column in &mut found {
        let end = line.iter().position(|&byte| byte == b' ')?;
        (*column, line) = (&line[..end], line[end..].trim_ascii_start());
    }
    Some((found, line))
}
