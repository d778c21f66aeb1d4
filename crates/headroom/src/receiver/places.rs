//! Turns configured places into this machine's paths, without touching any filesystem.

use std::path::PathBuf;

use worker_headroom_core::config::Place;

use crate::sys::host;

/// The absolute path of a place; `None` for memory, a GPU, or a user with no home.
pub fn directory(place: &Place) -> Option<PathBuf> {
    match place {
        Place::Directory(path) => expand(path),
        Place::Temporary => std::path::absolute(std::env::temp_dir()).ok(),
        Place::UserCache => host::user_cache_directory(),
        Place::Memory | Place::Gpu => None,
    }
}

/// Makes `path` absolute, reading a leading `~` as the user's home.
pub fn expand(path: &str) -> Option<PathBuf> {
    let path = std::path::Path::new(path);
    match path.strip_prefix("~") {
        Ok(beneath) => Some(std::env::home_dir()?.join(beneath)),
        Err(_) => std::path::absolute(path).ok(),
    }
}
