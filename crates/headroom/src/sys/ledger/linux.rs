//! What only Linux can tell about a directory, and about the last boot.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxFlags, makedev, openat2, statx};
use rustix::io::Errno;
use worker_headroom_core::FileId;
use worker_headroom_core::leases::Lineage;
use worker_headroom_core::storage::mount_text::{MountLine, unescape};

// From linux/magic.h.
const EXT: u64 = 0xEF53;
const TMPFS: u64 = 0x0102_1994;
const BTRFS: u64 = 0x9123_683E;
const OVERLAY: u64 = 0x794C_7630;

pub fn cached_lineage(path: &Path) -> Option<Option<Lineage>> {
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let id = |path: &Path| {
        // `CACHED` fails rather than ask a filesystem, and `DONT_SYNC` takes the attributes that the kernel has.
        let how = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
        let directory = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), how)?;
        let found = statx(directory, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::INO)?;
        Ok(FileId { device: makedev(found.stx_dev_major, found.stx_dev_minor), inode: found.stx_ino })
    };
    match path.ancestors().map(id).collect() {
        Ok(lineage) => Some(Some(lineage)),
        Err(Errno::NOENT) => Some(None),
        Err(_) => None,
    }
}

pub fn may_share_blocks(path: &Path) -> bool {
    // Neither filesystem can clone a file's blocks.
    !rustix::fs::statfs(path).is_ok_and(|found| [EXT, TMPFS].contains(&(found.f_type as u64)))
}

pub fn inner_path(path: &Path) -> Option<PathBuf> {
    let table = std::fs::read("/proc/self/mountinfo").ok()?;
    let unescaped = |field| PathBuf::from(OsString::from_vec(unescape(field)));
    let mounts = table.split(|&byte| byte == b'\n').filter_map(MountLine::parse);
    let covering = mounts.filter_map(|mount| Some((path.strip_prefix(unescaped(mount.mount_point)).ok()?, mount)));
    let (rest, mount) = covering.max_by_key(|(_, mount)| mount.mount_point.len())?;
    Some(unescaped(mount.root).join(rest).components().collect())
}

pub fn is_local(path: &Path) -> bool {
    const MOUNT_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);
    let opened = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::CACHED);
    let found = opened.and_then(|it| statx(it, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, MOUNT_ID));
    found.is_ok_and(|found| {
        let mount = (found.stx_mask & MOUNT_ID.bits() != 0).then_some(found.stx_mnt_id);
        match mount.and_then(magic_of_mount) {
            Some(magic) if [TMPFS, BTRFS, OVERLAY].contains(&magic) => true,
            // It lies on a block device.
            _ => found.stx_dev_major != 0,
        }
    })
}

/// The filesystem's type, from `statmount` (Linux 6.8). Unlike `statfs`, that does not ask the filesystem.
fn magic_of_mount(mount: u64) -> Option<u64> {
    const SYS_STATMOUNT: libc::c_long = libc::SYS_quotactl_fd + 14;
    const STATMOUNT_SB_BASIC: u64 = 1;
    // `struct mnt_id_req` and `struct statmount` of linux/mount.h.
    let request =
        [&24_u32.to_ne_bytes()[..], &[0; 4], &mount.to_ne_bytes(), &STATMOUNT_SB_BASIC.to_ne_bytes()].concat();
    let mut answer = [0_u64; 64];
    // SAFETY: the kernel reads the 24 bytes of `request` and writes no more than the length given.
    let result =
        unsafe { libc::syscall(SYS_STATMOUNT, request.as_ptr(), answer.as_mut_ptr(), size_of_val(&answer), 0) };
    let [_, mask, _, magic, ..] = answer;
    (result == 0 && mask & STATMOUNT_SB_BASIC != 0).then_some(magic)
}

pub fn uptime() -> Option<Duration> {
    rustix::time::clock_gettime(rustix::time::ClockId::Boottime).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::ledger::directory_id;

    #[test]
    fn the_cached_lineage_is_the_real_one_or_none() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir(top.join("real")).unwrap();
        std::os::unix::fs::symlink("real", top.join("link")).unwrap();
        let real = top.join("real").ancestors().map(|path| directory_id(path).unwrap()).collect();
        assert!(!is_local(Path::new("/proc")) && !is_local(&top.join("missing")));
        // Old kernels and sandboxes have no such call.
        assert!([None, Some(Some(real))].contains(&cached_lineage(&top.join("real/."))));
        assert_eq!([cached_lineage(&top.join("link")), cached_lineage(&top.join("real/.."))], [None, None]);
    }
}
