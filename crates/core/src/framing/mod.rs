//! Finding replies in a remote worker's output.
