use std::path::Path;
use std::time::Instant;

use rustix::process::{getegid, geteuid, getgid, getgroups, getuid};
use worker_headroom_core::storage::account::{Account, parse_id};

use super::AccountError;
use crate::process::{self, Caps, Exit, Stop, Supervised};

/// Never from `PATH`, which in a hook that runs as root may be the job's.
const ID_PROGRAMS: [&str; 3] = ["/usr/bin/id", "/bin/id", "/run/current-system/sw/bin/id"];

pub fn resolve(name: &str, deadline: Instant) -> Result<Account, AccountError> {
    let account = if name.contains(':') {
        Account::from_ids(name).ok_or(AccountError::Unknown)?
    } else if name.is_empty() || name.contains('\0') {
        return Err(AccountError::Unknown);
    } else if let Some(program) = ID_PROGRAMS.into_iter().find(|program| Path::new(program).exists()) {
        ask_id(program, name, deadline)?
    } else {
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
        Account::from_files(name, &read("/etc/passwd"), &read("/etc/group")).ok_or(AccountError::Unknown)?
    };
    if may_switch() || is_current(&account) { Ok(account) } else { Err(AccountError::NotPermitted) }
}

/// A static binary cannot load the modules that reach LDAP or SSSD, and the system's `id` can.
fn ask_id(program: &str, name: &str, deadline: Instant) -> Result<Account, AccountError> {
    let start = |flag| {
        let mut command = process::scrubbed(program);
        command.args([flag, "--", name]);
        Supervised::launch(command, Caps::stdout(1 << 20)).map_err(|_| AccountError::LookupFailed)
    };
    let ids = |mut child: Supervised| {
        let stopped = |stop| if stop == Stop::Deadline { AccountError::TimedOut } else { AccountError::LookupFailed };
        let finished = child.finish(deadline).map_err(stopped)?;
        let text = String::from_utf8_lossy(&finished.stdout);
        let ids: Option<Vec<u32>> = text.split_whitespace().map(parse_id).collect();
        ids.filter(|ids| finished.exit == Exit::Code(0) && !ids.is_empty()).ok_or(AccountError::Unknown)
    };
    let (user, group, groups) = (start("-u")?, start("-g")?, start("-G")?);
    Ok(Account { user: ids(user)?[0], group: ids(group)?[0], groups: ids(groups)? })
}

/// Whether the process has the account's ids, and no group that the account lacks.
fn is_current(account: &Account) -> bool {
    [getuid(), geteuid()].map(|id| id.as_raw()) == [account.user; 2]
        && [getgid(), getegid()].map(|id| id.as_raw()) == [account.group; 2]
        && getgroups().is_ok_and(|groups| groups.iter().all(|group| account.groups.contains(&group.as_raw())))
}

pub fn switch_to(account: &Account) -> Result<(), AccountError> {
    let switched = if may_switch() { set_ids(account) } else { is_current(account) };
    // A job that runs as root has root's capabilities too.
    let dropped = switched && (account.user == 0 || drop_capabilities());
    // The change of ids cleared this.
    #[cfg(any(target_os = "linux", target_os = "freebsd"))]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    dropped.then_some(()).ok_or(AccountError::NotPermitted)
}

fn set_ids(account: &Account) -> bool {
    // macOS takes 16 groups. Leaving some out can only refuse a write, never allow one.
    let most = if cfg!(target_os = "macos") { 16 } else { usize::MAX };
    // SAFETY: `setgroups` reads no more ids than the vector holds; the other calls take plain numbers.
    unsafe {
        libc::setgroups(account.groups.len().min(most) as _, account.groups.as_ptr()) == 0
            && libc::setgid(account.group) == 0
            && libc::setuid(account.user) == 0
    }
}

#[cfg(target_os = "linux")]
fn may_switch() -> bool {
    use rustix::thread::{CapabilitySet, capabilities};
    capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SETUID | CapabilitySet::SETGID))
}

/// `setuid` keeps them if the process was not root, or has secure bits set.
#[cfg(target_os = "linux")]
fn drop_capabilities() -> bool {
    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none }).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn may_switch() -> bool {
    geteuid().is_root()
}

#[cfg(not(target_os = "linux"))]
fn drop_capabilities() -> bool {
    true
}
