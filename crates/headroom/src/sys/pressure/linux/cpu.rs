//! CPU time and run queues, as far as affinity and cgroup quotas let this process use them.

use std::path::PathBuf;

use rustix::thread::{CpuSet, sched_getaffinity};
use worker_headroom_core::Status;
use worker_headroom_core::pressure::cgroup::{self, Version};
use worker_headroom_core::pressure::{Counters, CpuQuota, RunQueue, procfs};

use super::cgroup::{Cgroups, Lineage};
use super::{read, read_if_present};

/// Each costs a read of `/proc`. The newest threads are the likeliest to be busy.
const MOST_THREADS: usize = 256;

pub(super) struct Cpu {
    /// None if it cannot be read, as with more CPUs than a `CpuSet` holds.
    affinity: Option<CpuSet>,
    quotas: Result<Vec<Quota>, Status>,
    /// Lists the threads of this process's own cgroup.
    threads: Option<PathBuf>,
}

/// A cgroup with a CPU quota.
struct Quota {
    quota_us: u64,
    period_us: u64,
    stat: PathBuf,
    /// Version 1 keeps CPU time apart from `cpu.stat`, in nanoseconds.
    usage_ns: Option<PathBuf>,
}

impl Cpu {
    pub fn open(cgroups: &Cgroups) -> Self {
        let lineage = cgroups.lineage("cpu");
        let threads = lineage.iter().flatten().find_map(|lineage| {
            Some(lineage.directories.first()?.join(if lineage.version == Version::V1 {
                "tasks"
            } else {
                "cgroup.threads"
            }))
        });
        let quotas = lineage.and_then(|lineage| lineage.map_or(Ok(Vec::new()), |lineage| quotas(cgroups, &lineage)));
        Self { affinity: sched_getaffinity(None).ok(), quotas, threads }
    }

    /// Everything but memory.
    pub fn read(&self) -> Counters {
        let stat = read("/proc/stat");
        let quotas = self.quotas.as_ref().map_err(|status| *status);
        let quotas: Result<Vec<_>, _> = quotas.and_then(|quotas| quotas.iter().map(Quota::read).collect());
        let cpu = match (&stat, &quotas) {
            (Err(status), _) | (_, Err(status)) => Err(*status),
            (Ok(stat), Ok(_)) => procfs::cpu_time(stat, |cpu| self.may_use(cpu)),
        };
        let run_queues = stat.map(|stat| self.run_queues(&stat)).unwrap_or_default();
        Counters { cpu, cpu_quotas: quotas.unwrap_or_default(), run_queues, memory: Vec::new() }
    }

    fn may_use(&self, cpu: usize) -> bool {
        self.affinity.is_none_or(|affinity| cpu < CpuSet::MAX_CPU && affinity.is_set(cpu))
    }

    /// The host's queue, and our cgroup's if that has less than the whole host to run on.
    fn run_queues(&self, stat: &str) -> Vec<RunQueue> {
        let online = procfs::online_cpus(stat).count() as u64;
        let usable = procfs::online_cpus(stat).filter(|cpu| self.may_use(*cpu)).count() as u64;
        let granted = self.quotas.iter().flatten().map(|quota| quota.quota_us.div_ceil(quota.period_us.max(1)));
        let cpus = granted.fold(usable, u64::min);
        let host = procfs::field(stat, "procs_running").ok().map(|runnable| (runnable, online));
        let own = (cpus < online).then(|| Some((self.runnable_threads()?, cpus))).flatten();
        // The thread that is counting is one of them.
        host.into_iter()
            .chain(own)
            .map(|(runnable, cpus)| RunQueue { runnable: runnable.saturating_sub(1), cpus })
            .collect()
    }

    /// The host's count leaves out throttled threads, so these are counted one by one.
    fn runnable_threads(&self) -> Option<u64> {
        let listed = read(self.threads.as_ref()?).ok()?;
        let newest = listed.lines().rev().take(MOST_THREADS);
        let stats = newest.filter_map(|thread| read(format!("/proc/{thread}/task/{thread}/stat")).ok());
        Some(stats.filter(|stat| procfs::runnable_on(stat).is_some_and(|cpu| self.may_use(cpu))).count() as u64)
    }
}

fn quotas(cgroups: &Cgroups, lineage: &Lineage) -> Result<Vec<Quota>, Status> {
    let mut quotas = Vec::new();
    for (height, directory) in lineage.directories.iter().enumerate() {
        let name = if lineage.version == Version::V1 { "cpu.cfs_quota_us" } else { "cpu.max" };
        let Some(text) = read_if_present(directory.join(name))? else { continue };
        let cap = match text.split_once(' ') {
            Some((quota, period)) => cgroup::cpu_quota(quota, period)?,
            None => cgroup::cpu_quota(&text, &read(directory.join("cpu.cfs_period_us"))?)?,
        };
        if let Some((quota_us, period_us)) = cap {
            let usage_ns = accounting(cgroups, height);
            quotas.push(Quota { quota_us, period_us, stat: directory.join("cpu.stat"), usage_ns });
        }
    }
    Ok(quotas)
}

/// The `cpuacct` hierarchy counts the same threads only if it has the same shape as `cpu`.
fn accounting(cgroups: &Cgroups, height: usize) -> Option<PathBuf> {
    let member = cgroups.membership("cpuacct").filter(|member| member.version == Version::V1)?;
    cgroups.membership("cpu").filter(|cpu| *cpu == member)?;
    Some(cgroups.lineage("cpuacct").ok()??.directories.get(height)?.join("cpuacct.usage"))
}

impl Quota {
    fn read(&self) -> Result<CpuQuota, Status> {
        let stat = read(&self.stat)?;
        let used_us = match &self.usage_ns {
            Some(usage) => Some(procfs::number(&read(usage)?)? / 1000),
            None => procfs::field(&stat, "usage_usec").ok(),
        };
        let throttled_periods = procfs::field(&stat, "nr_throttled")?;
        Ok(CpuQuota { quota_us: self.quota_us, period_us: self.period_us, used_us, throttled_periods })
    }
}
