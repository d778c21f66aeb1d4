//! Finds the real directories behind a policy's roots, and reads their markers.

use std::ffi::{CStr, CString, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use worker_headroom_core::cleanup::RootFault;
use worker_headroom_core::config::{CleanupPolicy, CleanupRoot, Place};

use crate::receiver::places;
use crate::sys::tree::{self, Dir, Kind};

/// Where a policy's roots really are.
pub struct Layout<'a> {
    pub roots: Vec<(&'a CleanupRoot, Result<PathBuf, RootFault>)>,
    /// Every role and root. A target that holds one is never removed.
    configured: Vec<PathBuf>,
}

impl<'a> Layout<'a> {
    pub fn resolve(policy: &'a CleanupPolicy, roles: Option<&[Place]>) -> Self {
        let mut configured: Vec<PathBuf> = roles.into_iter().flatten().filter_map(places::directory).collect();
        let written_roles = configured.clone();
        let locate = |root: &CleanupRoot| {
            let written = places::expand(&root.path).ok_or(RootFault::Missing)?;
            let real = fs::canonicalize(&written).map_err(fault)?;
            match roles {
                Some(_) if !is_in_a_role(&real, &written, &written_roles) => return Err(RootFault::OutsideRoles),
                None if written.ancestors().any(Path::is_symlink) => return Err(RootFault::Linked),
                _ => {}
            }
            // The roles beneath it, as they were written, by their real paths.
            let inner = written_roles.iter().filter_map(|role| role.strip_prefix(&written).ok());
            configured.extend(inner.map(|rest| real.join(rest)));
            configured.push(real.clone());
            Ok(real)
        };
        let located: Vec<_> = policy.roots.iter().map(locate).collect();
        // Two sets of markers for one directory could contradict each other.
        let unique = |found: &Result<PathBuf, RootFault>| match found {
            Ok(_) if located.iter().filter(|other| *other == found).count() > 1 => Err(RootFault::Repeated),
            _ => found.clone(),
        };
        Self { roots: policy.roots.iter().zip(located.iter().map(unique)).collect(), configured }
    }

    pub fn paths(&self) -> Vec<&Path> {
        self.roots.iter().filter_map(|(_, path)| path.as_deref().ok()).collect()
    }

    pub fn open(&self, index: usize) -> Result<Root<'a>, RootFault> {
        let (policy, path) = &self.roots[index];
        let path = path.clone()?;
        let inner = self.configured.iter().filter_map(|configured| configured.strip_prefix(&path).ok());
        let guarded = inner.filter_map(|rest| Some(rest.iter().next()?.into())).collect();
        Ok(Root {
            policy,
            dir: Dir::open_exact(&path).map_err(fault)?,
            path,
            active: markers(&policy.active_markers),
            completed: markers(&policy.completed_markers),
            guarded,
        })
    }
}

/// Roles that the root is written beneath are tried first, so a hung one elsewhere is not touched.
fn is_in_a_role(real: &Path, written: &Path, roles: &[PathBuf]) -> bool {
    let (likely, others): (Vec<_>, Vec<_>) = roles.iter().partition(|role| written.starts_with(role));
    let mut roles = likely.into_iter().chain(others);
    roles.any(|role| fs::canonicalize(role).is_ok_and(|role| real.starts_with(role)))
}

/// Follows links to a directory, and opens it.
pub fn open_resolved(path: &Path) -> Result<(PathBuf, Dir), RootFault> {
    let real = fs::canonicalize(path).map_err(fault)?;
    let dir = Dir::open_exact(&real).map_err(fault)?;
    Ok((real, dir))
}

pub fn fault(error: io::Error) -> RootFault {
    match error.kind() {
        ErrorKind::NotFound => RootFault::Missing,
        ErrorKind::NotADirectory => RootFault::NotADirectory,
        ErrorKind::PermissionDenied => RootFault::Unreadable,
        _ => RootFault::Failed,
    }
}

/// Only a plain name can be a marker: `.` would be found in every directory.
fn markers(names: &[String]) -> Vec<CString> {
    let is_plain = |name: &&String| {
        let first = Path::new(name).components().next();
        first == Some(Component::Normal(name.as_ref()))
    };
    names.iter().filter(is_plain).filter_map(|name| CString::new(name.as_str()).ok()).collect()
}

/// An open root.
pub struct Root<'a> {
    pub policy: &'a CleanupRoot,
    pub path: PathBuf,
    pub dir: Dir,
    active: Vec<CString>,
    completed: Vec<CString>,
    guarded: Vec<OsString>,
}

/// The markers at a target's top level.
pub struct Markers {
    pub active: bool,
    /// When the newest completed marker was written.
    pub completed_ns: Option<i64>,
}

impl Root<'_> {
    pub fn is_active_marker(&self, name: &CStr) -> bool {
        self.active.iter().any(|marker| **marker == *name)
    }

    pub fn is_completed_marker(&self, name: &CStr) -> bool {
        self.completed.iter().any(|marker| **marker == *name)
    }

    /// Whether the child `name` is or holds a role or another root.
    pub fn guards(&self, name: &CStr) -> bool {
        self.guarded.contains(&tree::os_name(name.to_bytes()))
    }

    pub fn markers_of(&self, target: &Dir) -> io::Result<Markers> {
        let look_up = |name: &CString| match target.facts_of(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        };
        let mut markers = Markers { active: false, completed_ns: None };
        for name in &self.active {
            markers.active |= look_up(name)?.is_some();
        }
        for name in &self.completed {
            let marker = look_up(name)?.filter(|facts| facts.kind != Kind::Link);
            markers.completed_ns = markers.completed_ns.max(marker.map(|facts| facts.modified_ns));
        }
        Ok(markers)
    }
}
