//! Which files and targets running processes are using.

use std::collections::HashMap;
use std::ffi::{CStr, OsString};
use std::path::{Path, PathBuf};

use worker_headroom_core::FileId;

use crate::receiver::walk::has_other_names;
use crate::sys::open_files::{self, Sight};
use crate::sys::tree::{self, Facts};

const SIEVE_SIZE: usize = 4096;

pub struct Uses {
    /// Sorted, with the pathless holder of a file first.
    files: Vec<HeldFile>,
    /// Which low bits occur in their inode numbers. It answers for nearly every entry of a scan.
    sieve: Vec<bool>,
    /// For each root, the children with something held at or beneath them, and by which process.
    children: HashMap<PathBuf, HashMap<OsString, u32>>,
    pub sight: Sight,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HeldFile {
    id: FileId,
    has_path: bool,
    pid: u32,
}

impl Uses {
    pub fn survey(roots: &[&Path]) -> Self {
        let survey = open_files::survey(roots);
        let mut files = Vec::new();
        let mut children = HashMap::<_, HashMap<_, _>>::new();
        for held in survey.held {
            // A deleted file's inode is taken for as long as it is held, so its id misleads nobody.
            files.extend(held.id.map(|id| HeldFile { id, has_path: held.path.is_some(), pid: held.pid }));
            for &root in roots {
                let beneath = held.path.as_ref().and_then(|path| path.strip_prefix(root).ok());
                if let Some(child) = beneath.and_then(|path| path.iter().next()) {
                    let held_in_root = children.entry(root.into()).or_default();
                    held_in_root.insert(child.into(), held.pid);
                }
            }
        }
        files.sort_unstable();
        files.dedup_by_key(|file| file.id);
        let mut sieve = vec![false; SIEVE_SIZE];
        files.iter().for_each(|file| sieve[file.id.inode as usize % SIEVE_SIZE] = true);
        Self { files, sieve, children, sight: survey.sight }
    }

    /// A process that holds something at or beneath the child `name` of `root`, going by paths.
    pub fn holder_beneath(&self, root: &Path, name: &CStr) -> Option<u32> {
        let name = tree::os_name(name.to_bytes());
        self.children.get(root)?.get(&name).copied()
    }

    /// A process that holds this very file, by whatever route. A file with several names is left to
    /// the paths where they are known: one library linked into every target does not hold them all.
    pub fn holder_of(&self, facts: &Facts) -> Option<u32> {
        if !self.sieve[facts.id.inode as usize % SIEVE_SIZE] {
            return None;
        }
        let at = self.files.binary_search_by_key(&facts.id, |file| file.id);
        let file = &self.files[at.ok()?];
        (!file.has_path || !has_other_names(facts)).then_some(file.pid)
    }
}
