//! Files that only their owner may touch.
