//! Directories by handle.
