//! Finds programs, `headroom` itself among them.

use std::env;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_HEADROOM: AtomicBool = AtomicBool::new(false);

/// Says that this process is the `headroom` program, and not another that uses the library.
pub fn declare_headroom() {
    IS_HEADROOM.store(true, Relaxed);
}

/// This program if it is `headroom`, and otherwise the one on `PATH`. Another program must never stand in for it.
pub fn headroom() -> Option<PathBuf> {
    if !IS_HEADROOM.load(Relaxed) {
        return find_program(format!("headroom{}", env::consts::EXE_SUFFIX).as_ref(), &[]);
    }
    // Linux needs /proc to say, so without it the name that we were started by must do.
    env::current_exe().ok().or_else(|| match PathBuf::from(env::args_os().next()?) {
        name if name.components().count() == 1 => find_program(&name, &[]),
        path => path::absolute(path).ok(),
    })
}

/// Looks on `PATH`, and then in `also`. A relative entry would run whatever the job under test left in its directory.
pub fn find_program(name: &Path, also: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = env::split_paths(&path).chain(also.iter().map(PathBuf::from));
    directories.map(|directory| directory.join(name)).find(|program| program.is_absolute() && program.is_file())
}
