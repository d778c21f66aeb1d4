//! Real mounts. They need root; `scripts/system-test` gives them a mount namespace of their own.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Run, Scratch};

/// A mount that ends when dropped. Declare it after its `Scratch`, so that it is dropped first.
pub struct Mount(PathBuf);

impl Mount {
    /// Runs `mount ARGUMENTS... POINT`.
    pub fn new(point: &Path, arguments: &[&str]) -> Self {
        Command::new("mount").args(arguments).arg(point).run().ok();
        Self(point.to_owned())
    }

    /// A tmpfs that anyone may write, with options such as `size=100m`.
    pub fn tmpfs(scratch: &Scratch, name: &str, options: &str) -> Self {
        Self::new(&scratch.dir(name), &["-t", "tmpfs", "-o", &format!("mode=1777,{options}"), "tmpfs"])
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").args(["--lazy", "--no-canonicalize"]).arg(&self.0).output();
    }
}
