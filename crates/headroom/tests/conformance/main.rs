//! litai's files, wire formats and documents, held against the binary.

#![cfg(target_os = "linux")]

#[path = "../support/sshd.rs"]
mod sshd;
#[path = "../support/mod.rs"]
mod support;

mod admission;
mod deadlines;
mod documents;
mod files;
mod pressure;
mod receivers;
mod routes;
mod shapes;
mod site;
mod ssh;
mod storage;
mod terminal;
