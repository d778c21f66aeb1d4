//! Where a filesystem's space went.

use serde::{Deserialize, Serialize};

use super::Name;
use crate::config::Place;

/// Asks what fills a directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BreakdownRequest {
    pub place: Place,
    /// Rank by inodes, not bytes.
    pub by_inodes: bool,
    /// How many levels to name, and how many entries of each directory.
    pub depth: u8,
    pub top: u16,
    pub deadline_ms: u64,
}

/// Allocated bytes, and inodes. A file with several names counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Extent {
    pub bytes: u64,
    pub inodes: u64,
}

impl Extent {
    /// One file or directory of its own.
    pub fn single(bytes: u64) -> Self {
        Self { bytes, inodes: 1 }
    }

    /// The figure that is being ranked.
    pub fn amount(self, by_inodes: bool) -> u64 {
        if by_inodes { self.inodes } else { self.bytes }
    }

    /// Both together.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), inodes: self.inodes.saturating_add(other.inodes) }
    }
}

/// A file or directory with everything beneath it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub name: Name,
    pub is_directory: bool,
    pub extent: Extent,
    /// Only the largest, in falling order.
    pub children: Vec<Node>,
}

/// Files that have no name left but are still open, by the process that holds them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeletedFile {
    pub pid: u32,
    pub program: String,
    pub extent: Extent,
}

/// The answer to a [`BreakdownRequest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Breakdown {
    pub tree: Node,
    /// The top of the directory's mount, unless the directory is that.
    pub mount_above: Option<Name>,
    pub is_cut_short: bool,
    pub unreadable_entries: u64,
    pub skipped_mounts: u64,
    /// Largest first. A file that several processes hold is counted for the first.
    pub deleted: Vec<DeletedFile>,
    pub sees_all_processes: bool,
    pub total_bytes: u64,
    pub used_bytes: u64,
    pub available_bytes: u64,
    /// Free, but kept for root.
    pub root_reserve_bytes: u64,
    pub used_inodes: Option<u64>,
}

impl Breakdown {
    /// What is in use on the filesystem but is neither in the tree nor in a deleted file.
    pub fn unexplained(&self) -> Extent {
        let explained = self.deleted.iter().fold(self.tree.extent, |sum, file| sum.plus(file.extent));
        Extent {
            bytes: self.used_bytes.saturating_sub(explained.bytes),
            inodes: self.used_inodes.unwrap_or(0).saturating_sub(explained.inodes),
        }
    }
}
