//! Staged copies of the receiver.
