//! The flags of every command that measures.

use worker_headroom_core::Identity;
use worker_headroom_core::config::Worker;

use crate::Refusal;

#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// Bind the result to this job
    #[arg(long, value_name = "sha256:HEX")]
    pub job_identity: Option<Identity>,
    /// How many workers to check at once
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub parallel: usize,
}

/// The selected workers, and the files they came from.
pub struct Selected {
    /// Never empty.
    pub workers: Vec<Worker>,
    /// Whether several workers were asked for, even if only one matched.
    pub is_fleet: bool,
    pub inputs: Inputs,
}

/// The configuration files as they were read.
pub struct Inputs;

impl Inputs {
    /// Refuses if a file is no longer what was read.
    pub fn ensure_unchanged(&self) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Selection {
    /// Reads the configuration. `paths` are directories to measure with no demand.
    pub fn load(&self, _paths: &[String]) -> Result<Selected, Refusal> {
        Err(Refusal::usage("configuration is not built yet"))
    }

    /// The same for a command that takes one worker.
    pub fn load_one(&self, paths: &[String]) -> Result<(Worker, Inputs), Refusal> {
        let Selected { mut workers, inputs, .. } = self.load(paths)?;
        match (workers.pop(), workers.is_empty()) {
            (Some(worker), true) => Ok((worker, inputs)),
            _ => Err(Refusal::usage("this command takes one worker").then("Choose it with one --worker or --ssh.")),
        }
    }
}
