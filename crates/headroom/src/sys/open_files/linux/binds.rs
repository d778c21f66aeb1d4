//! Directories that are mounted somewhere else, as a container's workspace is. The container's processes may have
//! nothing open there and still depend on it.

use std::path::{Path, PathBuf};

use worker_headroom_core::storage::mount_text::{MountLine, unescape};

use super::as_path;

pub(super) struct Binds(Vec<Origin>);

/// Where a directory of interest lies within its own filesystem.
struct Origin {
    path: PathBuf,
    device: (u32, u32),
    within: PathBuf,
}

impl Binds {
    pub fn of(roots: &[&Path], mountinfo: &[u8]) -> Self {
        let origin = |root: &&Path| {
            let covering = mounts(mountinfo).filter_map(|mount| {
                let rest = root.strip_prefix(unescaped(mount.mount_point)).ok()?;
                Some((mount, rest))
            });
            let (mount, rest) = covering.max_by_key(|(mount, _)| mount.mount_point.len())?;
            Some(Origin { path: root.into(), device: mount.device, within: unescaped(mount.root).join(rest) })
        };
        Self(roots.iter().filter_map(origin).collect())
    }

    /// The paths beneath the directories of interest that a mount table has mounted.
    pub fn sources(&self, mountinfo: &[u8]) -> impl Iterator<Item = PathBuf> {
        mounts(mountinfo).flat_map(|mount| {
            let origins = self.0.iter().filter(move |origin| origin.device == mount.device);
            origins
                .filter_map(|origin| Some(origin.path.join(unescaped(mount.root).strip_prefix(&origin.within).ok()?)))
        })
    }
}

fn mounts(mountinfo: &[u8]) -> impl Iterator<Item = MountLine<'_>> {
    mountinfo.split(|&byte| byte == b'\n').filter_map(MountLine::parse)
}

fn unescaped(field: &[u8]) -> PathBuf {
    as_path(&unescape(field)).into()
}
