//! `headroom why`.

use super::Globals;
use crate::Refusal;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args, _globals: Globals) -> Result<u8, Refusal> {
    Err(Refusal::usage("this command is not built yet"))
}
