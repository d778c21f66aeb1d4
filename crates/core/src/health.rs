//! The words of a judgement.

crate::word_enum! {
    /// The state of one finding. Later variants are worse.
    pub enum Health {
        Healthy = "healthy",
        Warning = "warning",
        Unknown = "unknown",
        Critical = "critical",
    }
}

impl Health {
    /// A measured shortage, as opposed to missing evidence.
    pub fn is_short(self) -> bool {
        matches!(self, Self::Warning | Self::Critical)
    }
}

crate::word_enum! {
    /// What to do with the job. Later variants outrank earlier ones.
    #[must_use]
    pub enum Decision {
        Proceed = "proceed",
        Retry = "retry-after-recheck",
        Hold = "hold",
    }
}

impl Decision {
    /// The exit status of `check`.
    pub const fn exit_status(self) -> u8 {
        match self {
            Self::Proceed => 0,
            Self::Hold => 1,
            Self::Retry => 2,
        }
    }
}

crate::word_enum! {
    /// Why a job may not proceed. Later variants outrank earlier ones.
    pub enum Cause {
        /// The job fits once current reservations end.
        Busy = "busy",
        /// Required evidence is missing.
        Unknown = "unknown",
        /// This job is too large for the worker now.
        Job = "job",
        /// The worker is short even with no demand and no reservations.
        Worker = "worker",
    }
}

crate::word_enum! {
    /// What a finding is about, in the order of the words.
    pub enum Resource {
        Bytes = "bytes",
        Cpu = "cpu",
        Gpu = "gpu",
        Inodes = "inodes",
        Memory = "memory",
        Observation = "observation",
        Paging = "paging",
        Quota = "quota",
        QuotaInodes = "quota-inodes",
    }
}

impl Resource {
    /// Counted in inodes rather than bytes.
    pub fn counts_inodes(self) -> bool {
        matches!(self, Self::Inodes | Self::QuotaInodes)
    }
}
