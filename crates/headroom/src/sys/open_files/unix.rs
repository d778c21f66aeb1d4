//! Who may inspect whom.

use super::Sight;

/// Programs that hide from their own user to guard keys, and stay for a whole login. Counting them would make every
/// target uncertain for anyone who came in over SSH.
pub(super) const SESSION_KEEPERS: [&str; 8] =
    ["(sd-pam)", "gpg-agent", "sftp-server", "ssh-agent", "sshd", "sshd-auth", "sshd-session", "systemd"];

/// Whether the caller would expect to be able to inspect this user's processes.
pub(super) fn is_in_reach(owner: u32) -> bool {
    let caller = rustix::process::geteuid();
    caller.is_root() || caller.as_raw() == owner
}

/// What the caller saw, given the owners of the processes that it could not read.
pub(super) fn sight(hidden_owners: Vec<u32>) -> Sight {
    match rustix::process::geteuid() {
        caller if caller.is_root() => Sight::AllBut(hidden_owners),
        caller if hidden_owners.contains(&caller.as_raw()) => Sight::Nobody,
        caller => Sight::Only(caller.as_raw()),
    }
}
