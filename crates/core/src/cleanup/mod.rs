//! Cleanup records and decisions.
//!
//! A [`Scan`] lists each root's children as [`Target`]s. It is reported as an [`Investigation`], or
//! becomes a [`Proposal`]. An [`Authorization`] binds one proposal, and applying it gives an
//! [`Outcome`].

mod authorization;
mod breakdown;
mod investigation;
pub mod litai;
mod outcome;
mod proposal;
mod scan;
mod target;

#[cfg(test)]
mod tests;

pub use authorization::{Authorization, Mismatch};
pub use breakdown::{Breakdown, BreakdownRequest, DeletedFile, Node};
pub(crate) use investigation::TaskOwned;
pub use investigation::{Candidate, Investigation, InvestigationStatus};
pub use outcome::{Obstacle, Outcome, Receipt, Removal};
pub use proposal::{Goal, Proposal, SkippedRoot, Spared, Subject};
pub use scan::{Purpose, RootFault, Scan, ScanRequest, Summary};
use serde::{Deserialize, Serialize};
pub use target::{ActiveUse, CandidateIds, Name, Signs, Standing, Target, TargetKind};

/// Work for a receiver. None of it deletes anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    Scan(ScanRequest),
    Why(BreakdownRequest),
}

impl Request {
    /// How long the receiver may work on it.
    pub fn deadline_ms(&self) -> u64 {
        match self {
            Self::Scan(scan) => scan.policy.deadline_ms,
            Self::Why(why) => why.deadline_ms,
        }
    }
}

/// A part of the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    /// How many entries have been examined so far.
    Progress(u64),
    /// Targets are sent as they are judged, so a hung one cannot lose the others.
    Targets(Vec<Target>),
    /// Ends a scan.
    Scanned(Summary),
    /// Ends a [`Request::Why`].
    Breakdown(Box<Breakdown>),
    /// Ends a [`Request::Why`] whose directory could not be opened.
    Unopened(RootFault),
}
