//! Directories that are mounted somewhere else, as a container's workspace is. The container's processes may have
//! nothing open there and still depend on it.

use std::path::{Path, PathBuf};

use crate::sys::mounts::{self, Table};

pub(super) struct Binds(Vec<Origin>);

/// Where a directory of interest lies within its own filesystem.
struct Origin {
    path: PathBuf,
    device: (u32, u32),
    within: PathBuf,
}

impl Binds {
    pub fn of(roots: &[&Path], table: &Table) -> Self {
        let origin = |root: &&Path| {
            let (mount, within) = table.locate(root)?;
            Some(Origin { path: root.into(), device: mount.device, within })
        };
        Self(roots.iter().filter_map(origin).collect())
    }

    /// The paths beneath the directories of interest that a mount table has mounted.
    pub fn sources(&self, mountinfo: &[u8]) -> impl Iterator<Item = PathBuf> {
        mounts::lines(mountinfo).flat_map(|mount| {
            let origins = self.0.iter().filter(move |origin| origin.device == mount.device);
            origins.filter_map(|origin| {
                Some(origin.path.join(mounts::path_in(mount.root).strip_prefix(&origin.within).ok()?))
            })
        })
    }
}
