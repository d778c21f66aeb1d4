//! Whether a reservation still stands.

use super::{Notes, Process, Term};

/// What an observer can tell about a [`Process`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It runs, and belongs to the entry's owner.
    Running,
    Ended,
    /// It cannot be told from here.
    Unseen,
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
    use crate::leases::Record;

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
