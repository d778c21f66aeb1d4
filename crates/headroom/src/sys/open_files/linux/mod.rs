//! Reads /proc.

mod mounted;
mod process;

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io, iter, mem, thread};

use mounted::Tracer;
use process::Process;

use super::unix::{SESSION_KEEPERS, is_in_reach, sight};
use super::{Held, Mounted, Survey};
use crate::sys::mounts::read_table;

/// A process is unreadable for a moment between changing user and starting its program.
const SETTLE: Duration = Duration::from_millis(5);

pub fn survey(roots: &[&Path]) -> Survey {
    read_table().and_then(|mountinfo| Surveyor::new(roots, &mountinfo)?.run()).unwrap_or_default()
}

/// Processes are read on several threads once there are this many for each.
const PIDS_PER_THREAD: usize = 48;
const MOST_THREADS: usize = 8;

struct Surveyor<'a> {
    roots: &'a [&'a Path],
    own_pid: u32,
    own_namespace: Option<PathBuf>,
    /// Each namespace with the root that it was seen from: a process in a `chroot` is shown only a part.
    namespaces_read: Mutex<HashSet<[Option<PathBuf>; 2]>>,
    tracer: Tracer<'a>,
}

#[derive(Default)]
struct Found {
    held: Vec<Held>,
    mounted: Mounted,
    /// Socket inodes, and a process that holds each.
    sockets: HashMap<u64, u32>,
    /// The processes that could not be read and might matter, with their owners.
    hidden: Vec<(u32, u32)>,
}

impl<'a> Surveyor<'a> {
    fn new(roots: &'a [&'a Path], mountinfo: &'a [u8]) -> io::Result<Self> {
        let own_pid = fs::read_link("/proc/self")?;
        Ok(Self {
            roots,
            own_pid: number(own_pid.as_os_str().as_bytes(), 10).unwrap_or(0) as u32,
            own_namespace: fs::read_link("/proc/self/ns/mnt").ok(),
            namespaces_read: Mutex::default(),
            tracer: Tracer::new(roots, mountinfo),
        })
    }

    fn run(self) -> io::Result<Survey> {
        let mut pids = Vec::new();
        for entry in fs::read_dir("/proc")? {
            pids.extend(number(entry?.file_name().as_bytes(), 10).map(|pid| pid as u32));
        }
        let mut found = self.inspect_together(&pids)?;
        // The second try is alone, so it also makes up for descriptors that the threads took from each other.
        let hidden = mem::take(&mut found.hidden);
        let mut again = hidden.into_iter().filter_map(|(pid, owner)| is_in_reach(owner).then_some(pid)).peekable();
        if again.peek().is_some() {
            thread::sleep(SETTLE);
            found.merge(self.inspect_each(again));
        }
        found.add_bound_sockets();
        Ok(Survey {
            held: found.held,
            mounted: found.mounted,
            sight: sight(found.hidden.into_iter().map(|(_, owner)| owner).collect()),
        })
    }

    fn inspect_together(&self, pids: &[u32]) -> io::Result<Found> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = (pids.len() / PIDS_PER_THREAD).min(cores).min(MOST_THREADS);
        let next = AtomicUsize::new(0);
        let share = || self.inspect_each(iter::from_fn(|| pids.get(next.fetch_add(1, Relaxed)).copied()));
        thread::scope(|scope| {
            let others: Vec<_> =
                (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, share).ok()).collect();
            let mut found = share();
            for other in others {
                found.merge(other.join().map_err(|_| io::ErrorKind::Other)?);
            }
            Ok(found)
        })
    }

    fn inspect_each(&self, pids: impl Iterator<Item = u32>) -> Found {
        let (mut found, mut text) = (Found::default(), Vec::with_capacity(64 << 10));
        for pid in pids {
            if self.inspect(pid, &mut found, &mut text).is_err() {
                found.hidden.extend(hidden_owner(pid).map(|owner| (pid, owner)));
            }
        }
        found
    }

    /// `text` is a buffer to read into.
    fn inspect(&self, pid: u32, found: &mut Found, text: &mut Vec<u8>) -> io::Result<()> {
        let Some(mut process) = Process::open(pid, self.roots, found)? else {
            return Ok(());
        };
        let namespace = process.link(c"ns/mnt").ok();
        process.shares_our_paths = namespace == self.own_namespace;
        process.collect(pid != self.own_pid, text)?;
        let namespaces_read = || crate::mutex::lock(&self.namespaces_read);
        let view = [namespace, process.link(c"root").ok()];
        if !namespaces_read().contains(&view) {
            process.read(c"mountinfo", text)?;
            namespaces_read().insert(view);
            self.tracer.add_namespace(text, &mut found.mounted);
        }
        Ok(())
    }
}

impl Found {
    fn merge(&mut self, other: Self) {
        self.held.extend(other.held);
        self.mounted.sources.extend(other.mounted.sources);
        self.mounted.points.extend(other.mounted.points);
        self.sockets.extend(other.sockets);
        self.hidden.extend(other.hidden);
    }

    /// Names the daemons that listen on an absolute path. The scan finds every live socket, but not whose it is.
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
