//! `fleet`.
