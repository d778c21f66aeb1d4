//! What a filesystem has left.
