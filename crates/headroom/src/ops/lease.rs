//! `lease`.
