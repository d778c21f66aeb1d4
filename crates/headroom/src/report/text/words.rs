//! What a verdict means, and what to do about it, in plain words.

use worker_headroom_core::capacity::{Budget, Finding};
use worker_headroom_core::config::{Route, Worker};
use worker_headroom_core::evidence::Fault;
use worker_headroom_core::verdict::Verdict;
use worker_headroom_core::{Alias, Cause, Health, LimitKind, Resource, Status, pressure, units};

use super::{amount, printable};
use crate::ops::check::Checked;
use crate::report::pressure as pressure_words;

/// The one thing that most deserves a person's attention.
enum Headline<'a> {
    Limit(&'a Budget),
    Pressure(&'a pressure::Finding),
    Gap(&'a Finding),
    NothingWritten,
}

fn headline(verdict: &Verdict) -> Headline<'_> {
    let limit = |health| verdict.binding().filter(|budget| budget.health == health).map(Headline::Limit);
    let pressure = |health| {
        let mut findings = verdict.pressure.iter().flatten();
        findings
            .find(|finding| finding.health == health && (finding.required || health != Health::Unknown))
            .map(Headline::Pressure)
    };
    let gap =
        || verdict.assessment.findings.iter().find(|finding| finding.lacks_required_evidence()).map(Headline::Gap);
    let measured = || match verdict.cause {
        Some(Cause::Unknown) => None,
        Some(Cause::Worker) => pressure(Health::Critical).or_else(|| limit(Health::Critical)),
        _ => limit(Health::Critical),
    };
    let rest = || {
        pressure(Health::Unknown).or(limit(Health::Warning)).or(pressure(Health::Warning)).or(limit(Health::Healthy))
    };
    measured().or_else(gap).or_else(rest).unwrap_or(Headline::NothingWritten)
}

/// One plain line on what binds or is missing, without the decision. It may repeat a path as typed.
pub fn summary(worker: &Worker, checked: &Checked) -> String {
    let verdict = &checked.verdict;
    let mut line = match (headline(verdict), &checked.failure) {
        (Headline::Gap(_), Some(failure)) => return failure.cause.clone(),
        (Headline::Gap(finding), None) => return gap(worker, verdict, finding),
        (Headline::Pressure(finding), _) => format!("{}: {}", finding.resource, pressure_words::describe(finding)),
        (Headline::Limit(budget), _) => limit(worker, verdict, budget),
        (Headline::NothingWritten, _) => "the job only reads here".to_owned(),
    };
    if verdict
        .assessment
        .findings
        .iter()
        .any(|finding| finding.resource == Resource::Quota && finding.health == Health::Unknown)
    {
        line.push_str("; a quota could not be read");
    }
    if ledger_failed(verdict) {
        line.push_str("; reservations could not be read");
    }
    line
}

fn limit(worker: &Worker, verdict: &Verdict, budget: &Budget) -> String {
    let roles = role_list(worker, &budget.roles);
    match budget.kind {
        LimitKind::ReadOnly if fault(verdict, &budget.roles).is_some() => {
            return format!("read-only after a filesystem error: {roles}");
        }
        LimitKind::ReadOnly => return format!("read-only filesystem: {roles}"),
        LimitKind::Permission => return format!("this user may not write: {roles}"),
        LimitKind::Gpu if budget.size.is_none() && budget.available == 0 => return "no GPU is visible".to_owned(),
        _ => {}
    }
    let show = if budget.resource.counts_inodes() { units::format_count } else { units::format_bytes };
    let size = budget.size.map(|size| format!(" of {}", show(size))).unwrap_or_default();
    let meaning = match (budget.health, budget.deficit()) {
        (Health::Critical, None) => ", and the job's need is beyond any limit".to_owned(),
        (Health::Critical, Some(short)) if budget.demand > 0 => {
            format!(", {} short for this job", amount(budget.resource, short))
        }
        (Health::Critical, _) if budget.available == 0 => String::new(),
        (Health::Critical, _) => format!(", under its reserve of {}", show(budget.reserve)),
        (Health::Warning, _) if budget.demand > 0 => format!(", running low after the job's {}", show(budget.demand)),
        (Health::Warning, _) => ", running low".to_owned(),
        _ if budget.demand > 0 => format!(", enough for the job's {}", show(budget.demand)),
        _ => String::new(),
    };
    let is_its_disk = |other: &&Budget| {
        let same_unit =
            other.resource == if budget.resource.counts_inodes() { Resource::Inodes } else { Resource::Bytes };
        same_unit && other.roles.iter().any(|role| budget.roles.contains(role))
    };
    let disk =
        verdict.budgets.iter().find(is_its_disk).filter(|_| budget.kind.is_disk() && budget.kind != LimitKind::Pool);
    let disk = disk.map(|disk| format!("; the disk has {}", show(disk.available))).unwrap_or_default();
    format!("{}: {} left{size}{meaning}{disk}", limit_name(budget), show(budget.available))
}

/// Such as `disk`, `user quota inodes` or `unreserved memory`.
pub fn limit_name(budget: &Budget) -> String {
    let kind = match budget.kind {
        LimitKind::Pool => "disk",
        LimitKind::User => "user quota",
        LimitKind::Group => "group quota",
        LimitKind::Project => "project quota",
        LimitKind::Qgroup => "btrfs qgroup",
        LimitKind::Quota => "quota",
        LimitKind::Memory => "memory",
        LimitKind::Gpu => "GPU memory",
        LimitKind::ReadOnly => "read-only mount",
        LimitKind::Permission => "permissions",
    };
    let before = if budget.after_reservations { "unreserved " } else { "" };
    [before, kind, if budget.resource.counts_inodes() { " inodes" } else { "" }].concat()
}

pub fn role_list(worker: &Worker, roles: &[Alias]) -> String {
    roles.iter().map(|role| printable(worker.label(role))).collect::<Vec<_>>().join(", ")
}

/// A line for each thing that is not known, or that forbids writing.
pub fn gaps(worker: &Worker, checked: &Checked) -> Vec<String> {
    let verdict = &checked.verdict;
    if checked.failure.is_some() && verdict.budgets.is_empty() {
        return Vec::new();
    }
    let mut lines: Vec<_> = verdict
        .budgets
        .iter()
        .filter(|budget| budget.kind.forbids_writing())
        .map(|budget| limit(worker, verdict, budget))
        .collect();
    // A role's first gap explains its others.
    let mut explained: Vec<&[Alias]> = Vec::new();
    for finding in verdict.assessment.findings.iter().filter(|finding| finding.health == Health::Unknown) {
        if !explained.contains(&&finding.roles[..]) {
            explained.push(&finding.roles);
            lines.push(gap(worker, verdict, finding));
        }
    }
    lines.dedup();
    lines
}

fn gap(worker: &Worker, verdict: &Verdict, finding: &Finding) -> String {
    let roles = role_list(worker, &finding.roles);
    let status = status(finding);
    let is_directory = |role| worker.capacity.role(role).is_some_and(|role| role.kind.is_directory());
    let problem = match (finding.resource, fault(verdict, &finding.roles), status) {
        (Resource::Observation, ..) => return format!("the evidence cannot be used ({})", finding.reason),
        (_, _, None) => return format!("{roles}: the figures disagree ({})", finding.reason),
        (Resource::Bytes, Some(fault), _) => describe_fault(fault),
        (Resource::Bytes, _, Some(Status::TimedOut)) => "no answer by the deadline",
        (Resource::Bytes, _, Some(Status::Denied)) => "this user may not open it",
        (Resource::Inodes, _, Some(status)) => return format!("{roles}: no inode count ({status})"),
        (Resource::Quota | Resource::QuotaInodes, _, Some(status)) if finding.roles.iter().all(is_directory) => {
            return format!("{roles}: a quota could not be read ({status})");
        }
        (_, _, Some(status)) => return format!("{roles}: not measured ({status})"),
    };
    format!("{roles}: {problem}")
}

fn describe_fault(fault: Fault) -> &'static str {
    match fault {
        Fault::Missing => "the directory does not exist",
        Fault::NotADirectory => "not a directory",
        Fault::Replaced => "the directory was replaced while it was measured",
        Fault::StillStuck => "no answer, and earlier probes are still stuck there",
        Fault::FilesystemError => "read-only after a filesystem error",
        Fault::NoProcess => "no probe process could be started",
        Fault::UnknownUser => "the worker has no such user",
        Fault::CannotSwitchUser => "only root can measure for another user",
    }
}

fn status(finding: &Finding) -> Option<Status> {
    let word = finding.reason.strip_prefix("probe-")?;
    Status::ALL.iter().copied().find(|status| status.as_str() == word)
}

fn fault(verdict: &Verdict, roles: &[Alias]) -> Option<Fault> {
    verdict.faults.iter().find(|(role, _)| roles.contains(role)).map(|&(_, fault)| fault)
}

fn ledger_failed(verdict: &Verdict) -> bool {
    !matches!(verdict.ledger, Status::Measured | Status::NotApplicable)
}

/// What a person should do next, if anything.
pub fn next_step(worker: &Worker, checked: &Checked) -> Option<String> {
    let verdict = &checked.verdict;
    let ledger = || "Make the ledger's directory usable by every user, or set HEADROOM_LEASE_DIR.".to_owned();
    match (headline(verdict), &checked.failure) {
        (Headline::Gap(_), Some(failure)) => Some(failure.next_step.clone()),
        (Headline::Gap(finding), None) if finding.resource == Resource::Quota && ledger_failed(verdict) => {
            Some(ledger())
        }
        (Headline::Gap(finding), None) => Some(gap_step(worker, verdict, finding).to_owned()),
        (Headline::Pressure(finding), _) => Some(pressure_words::next_action(finding).to_owned()),
        (Headline::Limit(budget), _) if budget.health != Health::Healthy => Some(limit_step(worker, verdict, budget)),
        _ => ledger_failed(verdict).then(ledger),
    }
}

fn limit_step(worker: &Worker, verdict: &Verdict, budget: &Budget) -> String {
    let fixed = match budget.kind {
        LimitKind::ReadOnly if fault(verdict, &budget.roles).is_some() => {
            "Read the kernel's log, then check and remount the filesystem."
        }
        LimitKind::ReadOnly => "Remount it writable, or set read_only = true on a role that jobs only read.",
        LimitKind::Permission => "Fix the directory's owner or mode, or check as the job's user with --as-user.",
        _ if budget.after_reservations => {
            "Other jobs have reserved the room. `headroom run --wait 10m` waits for it; `headroom lease list` shows them."
        }
        LimitKind::Gpu if budget.size.is_none() => "Use a worker with a GPU, or check CUDA_VISIBLE_DEVICES.",
        _ if budget.can_never_fit() && budget.demand > 0 => {
            "It can never fit here. Lower the need or the reserve, or use a larger worker."
        }
        _ if budget.can_never_fit() => "The reserve is larger than the limit itself. Lower it with --reserve.",
        LimitKind::Memory | LimitKind::Gpu => "Wait for other work to end, lower the need, or use another worker.",
        _ => "",
    };
    if !fixed.is_empty() {
        return fixed.to_owned();
    }
    let free = match budget.deficit().filter(|&short| short > 1) {
        Some(short) => format!("Free {}", amount(budget.resource, short)),
        None if budget.health == Health::Warning => "Free space soon".to_owned(),
        None => "Free space".to_owned(),
    };
    let or_raise = if budget.kind == LimitKind::Pool { "" } else { ", or have the quota raised" };
    let target = budget.roles.first().map(|role| worker.label(role)).unwrap_or_default();
    let target = printable(&*shlex::try_quote(target).unwrap_or_default());
    let inodes = if budget.resource.counts_inodes() { " --inodes" } else { "" };
    let same_worker = if worker.route == Route::Local { "" } else { ", for the same worker," };
    format!("{free}{or_raise}. `headroom why{inodes} {target}`{same_worker} shows where it went.")
}

fn gap_step(worker: &Worker, verdict: &Verdict, finding: &Finding) -> &'static str {
    let kind = finding.roles.first().and_then(|role| worker.capacity.role(role)).map(|role| role.kind);
    match (fault(verdict, &finding.roles), status(finding), finding.resource) {
        (Some(Fault::Missing | Fault::NotADirectory), ..) => "Create the directory, or correct its path.",
        (Some(Fault::NoProcess), ..) => "Check the worker's limits on processes and open files, then check again.",
        (Some(Fault::UnknownUser), ..) => "Correct --as-user, or give it as UID:GID.",
        (Some(Fault::CannotSwitchUser), ..) => "Run as root, or leave out --as-user.",
        (_, Some(Status::TimedOut), _) => {
            "Look for a hung mount or device. If the worker is only slow, raise --timeout."
        }
        (_, Some(Status::Denied), Resource::Bytes) => {
            "Give this user access to the directory, or check as one who has it."
        }
        _ if kind == Some(worker_headroom_core::capacity::RoleKind::Gpu) => {
            "Run nvidia-smi on the worker to see what is wrong."
        }
        _ if kind.is_some_and(|kind| !kind.is_directory()) => {
            "Check that the worker can read its memory figures and cgroups."
        }
        (_, Some(_), Resource::Quota | Resource::QuotaInodes) => {
            "Check as root with --as-user, or stop requiring quota evidence."
        }
        (_, Some(_), Resource::Inodes) => "This filesystem gives no inode count. Stop requiring one.",
        _ => "Check again. --json shows the evidence.",
    }
}

/// The fixed advice of alerts and events about a storage finding.
pub fn storage_action(health: Health) -> &'static str {
    match health {
        Health::Critical => "Start no new work here. Free space, or send the job to another worker.",
        Health::Unknown => "Find out why the probe has no figure, then check again.",
        Health::Warning => "Free space soon, or lower the warning margin.",
        Health::Healthy => "Nothing to do.",
    }
}
