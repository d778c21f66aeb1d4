//! Helpers by running `headroom` again. Windows has no `fork`. On macOS a forked child loses the Mach
//! semaphores that its threads wait on, and crashes when it next waits.

use std::io::{self, Write};
use std::process::Command;

use super::{Child, HELPER_FLAG, spawn_bare};
use crate::sys::host;

/// A program that only uses the library must have `headroom` on `PATH`.
pub fn spawn_helper(
    name: &str,
    input: impl FnOnce() -> Vec<u8>,
    _body: impl FnOnce(&mut dyn Write),
) -> io::Result<Child> {
    let mut command = Command::new(host::headroom().ok_or(io::ErrorKind::NotFound)?);
    command.args([HELPER_FLAG, name]);
    let mut child = spawn_bare(command)?;
    child.send(&input());
    child.close_input();
    Ok(child)
}
