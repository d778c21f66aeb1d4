//! The examples and links of the README and the manual.

#[cfg(target_os = "linux")]
#[path = "../support/sshd.rs"]
mod sshd;
#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod examples;
mod library;
mod links;
mod pages;
mod syntax;
#[cfg(target_os = "linux")]
mod world;
