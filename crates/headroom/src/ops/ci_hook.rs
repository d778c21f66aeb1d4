//! `ci_hook`.
