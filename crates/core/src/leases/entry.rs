//! One entry of the ledger: a [`Record`] on its first line, then a [`Note`] on each line appended later.

use serde::{Deserialize, Serialize};

use super::{Ending, LeaseId, Lineage};
use crate::Alias;

/// So many bytes and inodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quantity {
    pub bytes: u64,
    pub inodes: u64,
}

impl Quantity {
    /// Applies `operation` to the bytes and to the inodes.
    #[must_use]
    pub fn with(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self { bytes: operation(self.bytes, other.bytes), inodes: operation(self.inodes, other.inodes) }
    }

    /// The sum.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    /// What is left after `other`, or none.
    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    /// Whether there is none of either.
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }
}

crate::word_enum! {
    /// What made a reservation.
    pub enum Kind {
        Job = "job",
        Lease = "lease",
    }
}

crate::word_enum! {
    /// Where an entry stands.
    pub enum State {
        Held = "held",
        Waiting = "waiting",
        /// Locked by a live process, but unreadable. It reserves nothing.
        Damaged = "damaged",
    }
}

/// What a job reserved. Readers ignore fields they do not know, so versions can share a ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The action, or the name that a lease can be released by.
    pub label: Alias,
    /// When the job first asked, in microseconds since 1970. It orders the queue.
    pub since_us: u64,
    /// The reservation of the job that this one runs inside.
    pub parent: Option<LeaseId>,
    pub needs: Vec<Need>,
    /// The directories that the job uses without a need: its other roles, and where it starts.
    pub visits: Vec<Lineage>,
}

/// The demand of one role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    pub role: Alias,
    pub quantity: Quantity,
    /// The limits that it is charged to. A directory's pool comes first.
    pub limits: Vec<Alias>,
    pub directory: Option<Directory>,
}

impl Need {
    /// Whether what one job writes could be taken for the other's.
    pub fn overlaps(&self, other: &Self) -> bool {
        let places = self.directory.as_ref().zip(other.directory.as_ref());
        self.limits.first() == other.limits.first() && places.is_some_and(|(a, b)| a.lineage.overlaps(&b.lineage))
    }
}

/// Where a job writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directory {
    /// As the job's owner sees it. In another container it may lead elsewhere.
    pub path: String,
    pub lineage: Lineage,
}

/// What became known after the reservation was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    Baseline(Baseline),
    /// The process that the reservation ends with.
    Process(Process),
    /// The reservation is a lease, and outlives the process that made it.
    Term(Term),
    /// How a remote job ended, for its controller.
    Ended(Ending),
}

/// What the directory of a need held before the job wrote there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseline {
    /// An index into [`Record::needs`].
    pub need: usize,
    pub usage: Quantity,
    /// The bytes available in the pool at admission, if a clone there could grow the directory and use none.
    pub pool_available: Option<u64>,
}

/// How long a lease lasts at most.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    /// In milliseconds since 1970.
    pub expires_at_ms: u64,
    pub boot: Option<String>,
}

impl Term {
    /// The longest that a lease may last: a week.
    pub const LONGEST_MS: u64 = 7 * 24 * 3_600_000;
}

/// Tells a process from later ones with the same id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Process {
    pub pid: u32,
    /// Its start time, in the system's own unit.
    pub started: u64,
    /// The boot and namespace in which the other two mean something.
    pub scope: String,
}

/// What an observer can tell about a [`Process`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It runs, and belongs to the entry's owner.
    Running,
    Ended,
    /// It cannot be told from here.
    Unseen,
}

/// The notes of one entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    pub baselines: Vec<Baseline>,
    pub process: Option<Process>,
    pub term: Option<Term>,
    pub ended: Option<Ending>,
}

impl Notes {
    /// What kind of reservation these make it.
    pub fn kind(&self) -> Kind {
        if self.term.is_some() { Kind::Lease } else { Kind::Job }
    }
}

/// A reservation or a place in the queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: LeaseId,
    pub state: State,
    /// The user who owns its file.
    pub owner: u32,
    pub record: Record,
    pub notes: Notes,
}

impl Record {
    /// Reads an entry's file. A note that is cut short or unknown is skipped.
    ///
    /// This goes straight to the types: a check may read hundreds, and no error is ever shown.
    pub fn parse(content: &[u8]) -> Option<(Self, Notes)> {
        let mut lines = std::str::from_utf8(content).ok()?.lines();
        let record = serde_json::from_str(lines.next()?).ok()?;
        let mut notes = Notes::default();
        for note in lines.filter_map(|line| serde_json::from_str(line).ok()) {
            match note {
                Note::Baseline(baseline) => notes.baselines.push(baseline),
                Note::Process(process) => notes.process = Some(process),
                Note::Term(term) => notes.term = Some(term),
                Note::Ended(ending) => notes.ended = Some(ending),
            }
        }
        Some((record, notes))
    }

    /// Every directory that the job uses.
    pub fn directories(&self) -> impl Iterator<Item = &Lineage> {
        let written = self.needs.iter().filter_map(|need| need.directory.as_ref());
        written.map(|directory| &directory.lineage).chain(&self.visits)
    }
}

/// The facts that decide whether a reservation still stands. Most cost a system call, so each is asked only if needed.
pub trait Tenure {
    /// Whether the process that made the entry holds it.
    fn owner_holds(&self) -> bool;
    /// Whether the job, or the keeper of a lease, holds it.
    fn job_holds(&self) -> bool;
    /// What became of its process.
    fn fate(&self, process: &Process) -> Fate;
    /// Whether its time is up, or it was made before the last boot.
    fn has_expired(&self, term: &Term) -> bool;
}

impl Notes {
    /// Whether a held reservation with these notes still stands.
    pub fn stand(&self, tenure: &impl Tenure) -> bool {
        let by_process = |process, unseen: &dyn Fn() -> bool| match tenure.fate(process) {
            Fate::Running => true,
            Fate::Ended => false,
            Fate::Unseen => unseen(),
        };
        match (&self.term, &self.process) {
            // A job may close its lock's descriptor, and a suspended wrapper keeps its lock after the job.
            (None, Some(process)) => {
                self.ended.is_none() && (tenure.job_holds() || by_process(process, &|| tenure.owner_holds()))
            }
            (None, None) => tenure.owner_holds() || tenure.job_holds(),
            (Some(term), _) if tenure.has_expired(term) => false,
            (Some(_), Some(process)) => by_process(process, &|| tenure.job_holds() || tenure.owner_holds()),
            (Some(_), None) => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Facts(bool, bool, Fate, bool);

    impl Tenure for Facts {
        fn owner_holds(&self) -> bool {
            self.0
        }
        fn job_holds(&self) -> bool {
            self.1
        }
        fn fate(&self, _: &Process) -> Fate {
            self.2
        }
        fn has_expired(&self, _: &Term) -> bool {
            self.3
        }
    }

    fn parsed(kind: &str, notes: &str) -> (Record, Notes) {
        let record = r#"{"label":"run","since_us":1,"needs":[],"visits":[],"newer":1}"#;
        let term = if kind == "lease" { r#"{"term":{"expires_at_ms":5}}"# } else { "" };
        Record::parse(format!("{record}\n{term}\n{notes}").as_bytes()).unwrap()
    }

    #[test]
    fn a_reservation_ends_with_its_job_and_no_sooner() {
        const TIED: &str = "{\"process\":{\"pid\":9,\"started\":1,\"scope\":\"\"}}\n{\"basel";
        for (case, kind, notes, facts, stands) in [
            ("admitted, not yet started", "job", "", Facts(true, false, Fate::Unseen, false), true),
            ("crashed before starting", "job", "", Facts(false, false, Fate::Unseen, false), false),
            ("wrapper killed, in a container", "job", TIED, Facts(false, true, Fate::Unseen, false), true),
            ("wrapper killed, lock closed", "job", TIED, Facts(false, false, Fate::Running, false), true),
            ("lock closed, in a container", "job", TIED, Facts(true, false, Fate::Unseen, false), true),
            ("wrapper suspended, job over", "job", TIED, Facts(true, false, Fate::Ended, false), false),
            ("after a reboot", "job", TIED, Facts(false, false, Fate::Unseen, false), false),
            ("lease in time", "lease", "", Facts(false, false, Fate::Unseen, false), true),
            ("lease expired", "lease", TIED, Facts(false, true, Fate::Running, true), false),
            ("lease's process over", "lease", TIED, Facts(false, true, Fate::Ended, false), false),
            ("lease's container gone", "lease", TIED, Facts(false, false, Fate::Unseen, false), false),
        ] {
            assert_eq!(parsed(kind, notes).1.stand(&facts), stands, "{case}");
        }
    }
}
