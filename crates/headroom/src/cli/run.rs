//! `headroom run`.

use super::Globals;
use crate::Refusal;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_action: &'static str, _args: Args, _globals: Globals) -> Result<u8, Refusal> {
    Err(Refusal::usage("this command is not built yet"))
}

/// The worker's side of a remote job, given the arguments after `--job`.
pub fn remote_job(_arguments: &[std::ffi::OsString]) -> u8 {
    super::RUN_REFUSED
}
