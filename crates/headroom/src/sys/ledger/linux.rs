//! What only Linux can tell about a directory.

use std::path::{Component, Path};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxFlags, makedev, openat2, statx};
use rustix::io::Errno;
use worker_headroom_core::leases::{DirectoryId, Lineage};

pub fn cached_lineage(path: &Path) -> Option<Option<Lineage>> {
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let id = |path: &Path| {
        // `CACHED` fails rather than ask a filesystem, and `DONT_SYNC` takes the attributes that the kernel has.
        let how = ResolveFlags::CACHED | ResolveFlags::NO_SYMLINKS;
        let directory = openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), how)?;
        let found = statx(directory, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, StatxFlags::INO)?;
        Ok(DirectoryId { device: makedev(found.stx_dev_major, found.stx_dev_minor), inode: found.stx_ino })
    };
    match path.ancestors().map(id).collect() {
        Ok(lineage) => Some(Some(lineage)),
        Err(Errno::NOENT) => Some(None),
        Err(_) => None,
    }
}

pub fn may_share_blocks(path: &Path) -> bool {
    // From linux/magic.h. Neither filesystem can clone a file's blocks.
    const EXT: u64 = 0xEF53;
    const TMPFS: u64 = 0x0102_1994;
    !rustix::fs::statfs(path).is_ok_and(|found| [EXT, TMPFS].contains(&(found.f_type as u64)))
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
        // Old kernels and sandboxes have no such call.
        assert!([None, Some(Some(real))].contains(&cached_lineage(&top.join("real/."))));
        assert_eq!([cached_lineage(&top.join("link")), cached_lineage(&top.join("real/.."))], [None, None]);
    }
}
