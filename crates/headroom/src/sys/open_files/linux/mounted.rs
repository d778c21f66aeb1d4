//! What mounts depend on. A container's processes may have nothing open in a directory that its mounts are made from.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use worker_headroom_core::storage::mount_text::{MountLine, overlay_directories};

use super::as_path;
use crate::sys::mounts::{self, Table};
use crate::sys::open_files::Mounted;

/// Where each directory of interest lies within its own filesystem, which is the same in every mount namespace.
pub(super) struct Origins(Vec<Origin>);

struct Origin {
    path: PathBuf,
    device: (u32, u32),
    within: PathBuf,
}

impl Origins {
    pub fn of(roots: &[&Path], table: &Table) -> Self {
        let origin = |root: &&Path| {
            let (mount, within) = table.locate(root)?;
            Some(Origin { path: root.into(), device: mount.device, within })
        };
        Self(roots.iter().filter_map(origin).collect())
    }

    /// Adds what the mounts of one namespace are made from, and what they are mounted on.
    pub fn add_table(&self, mountinfo: &[u8], found: &mut Mounted) {
        let by_id: HashMap<_, _> = mounts::lines(mountinfo).map(|mount| (mount.id, mount)).collect();
        for mount in by_id.values() {
            found.sources.extend(self.paths(mount, || Some(PathBuf::new())));
            if let Some(parent) = by_id.get(&mount.parent_id) {
                let point = || mounts::path_in(mount.mount_point);
                let beneath = || Some(point().strip_prefix(mounts::path_in(parent.mount_point)).ok()?.into());
                found.points.extend(self.paths(parent, beneath));
            }
            if mount.fs_type == b"overlay" {
                let layers = overlay_directories(mount.options);
                found.sources.extend(layers.iter().map(|layer| mounts::resolve_cached(as_path(layer))));
            }
        }
    }

    /// Our own paths to what lies `beneath` the top of `mount`, if that is in a directory of interest.
    fn paths(&self, mount: &MountLine<'_>, beneath: impl Fn() -> Option<PathBuf>) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter(|origin| origin.device == mount.device).filter_map(move |origin| {
            let within = mounts::path_in(mount.root).join(beneath()?);
            Some(origin.path.join(within.strip_prefix(&origin.within).ok()?))
        })
    }
}

/// The files behind loop devices.
pub(super) fn loop_images() -> impl Iterator<Item = PathBuf> {
    let devices = fs::read_dir("/sys/block").into_iter().flatten().flatten();
    let loops = devices.filter(|device| device.file_name().as_encoded_bytes().starts_with(b"loop"));
    loops.filter_map(|device| {
        Some(as_path(fs::read(device.path().join("loop/backing_file")).ok()?.strip_suffix(b"\n")?).into())
    })
}
