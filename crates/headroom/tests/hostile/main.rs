//! Every command on a worker in trouble, with secrets planted, and with far too much input.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod deprived;
mod oversized;
mod sandbox;
mod secrets;
mod site;
