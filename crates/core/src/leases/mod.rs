//! Reservations: what the ledger holds, what it leaves for the next job, and why a job failed.

mod arguments;
mod diagnosis;
mod entry;
mod hook;
mod job;
mod names;
mod protocol;
mod room;
mod tenure;
mod unseen;

pub use arguments::{decode_argument, encode_argument};
pub use diagnosis::{Diagnosis, OomEvidence, Peak, Sightings};
pub use entry::{Baseline, Directory, Entry, Kind, Need, Note, Notes, Pool, Process, Record, State, Term};
pub use hook::{Capped, cap_needs, parse_needs};
pub use job::{Ending, Signal, Status};
pub use names::{FileName, LeaseId, Lineage};
pub use protocol::{Listed, ListedNeed, Obstacle, Outset, Reply, Request, Reservation, Reserve};
pub use room::{Credits, Ledger, Viewer, needs_of};
pub use tenure::{Fate, Tenure};
pub use unseen::{charge_look_alikes, with_unknown_reservations};
