//! Takes one approved target through claim, re-scan, removal and verification.

use std::ffi::{CStr, CString};
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use worker_headroom_core::cleanup::{Obstacle, Purpose, Receipt, Removal, Standing, Target};
use worker_headroom_core::config::{CleanupPolicy, Place};
use worker_headroom_core::{Alias, LARGEST};

use super::remover::{self, Doomed};
use super::roots::{Layout, Root};
use super::scanner::{self, Examination, Findings, Scanner};
use super::tool;
use super::uses::Uses;
use crate::mutex::lock;
use crate::receiver::ledger::{self, Claim, ClaimError};
use crate::receiver::walk::{Budget, Walker};
use crate::sys::interrupt;
use crate::sys::tree::{self, Dir, Kind, Listing};

/// Reading every process costs more than removing a small target. So one reading serves for ten times as long as it
/// took, within these bounds.
const SURVEY_LIFE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
/// A tool gets this long, or the policy's deadline if that is longer.
const SHORTEST_TOOL_TIME: Duration = Duration::from_secs(60);

pub struct Applier<'a> {
    policy: &'a CleanupPolicy,
    layout: Layout<'a>,
    walker: Option<Walker>,
    survey: Option<(Instant, Uses)>,
}

/// What stopped a removal, and how far it had got.
struct Setback(Removal, Obstacle);

impl From<Obstacle> for Setback {
    fn from(obstacle: Obstacle) -> Self {
        Self(Removal::Spared, obstacle)
    }
}

impl<'a> Applier<'a> {
    pub fn new(policy: &'a CleanupPolicy, roles: &[Place]) -> Self {
        Self { policy, layout: Layout::resolve(policy, Some(roles)), walker: None, survey: None }
    }

    /// Removes `target` if it is still as it was approved. `objection` is asked before the re-scan and again after it.
    /// `progress` is told how many entries are gone.
    pub fn remove(
        &mut self,
        target: &Target,
        objection: &dyn Fn() -> Option<Obstacle>,
        progress: &mut dyn FnMut(u64),
    ) -> Receipt {
        let root = self.open_root(&target.root);
        let available = || Some(root.as_ref()?.dir.space().ok()?.available.min(LARGEST));
        let available_before = available();
        let outcome = match (objection(), &root) {
            (Some(obstacle), _) => Err(obstacle.into()),
            (None, None) => Err(Obstacle::Moved.into()),
            (None, Some(root)) => self.attempt(root, target, objection, progress),
        };
        let available_after = available();
        let recovery = self.policy.root(&target.root).map(|root| root.recovery.clone());
        Receipt {
            candidate_id: target.id,
            root: target.root.clone(),
            estimated_bytes: target.bytes,
            available_before,
            available_after,
            recovered_bytes: available_after.zip(available_before).map_or(0, |(now, then)| now.saturating_sub(then)),
            recovery: recovery.unwrap_or_default(),
            status: outcome.as_ref().map_or_else(|Setback(status, _)| *status, |()| Removal::Removed),
            reason: outcome.err().map(|Setback(_, obstacle)| obstacle),
        }
    }

    fn open_root(&self, alias: &Alias) -> Option<Root<'a>> {
        self.layout.open(self.policy.roots.iter().position(|root| root.alias == *alias)?).ok()
    }

    fn attempt(
        &mut self,
        root: &Root<'_>,
        target: &Target,
        objection: &dyn Fn() -> Option<Obstacle>,
        progress: &mut dyn FnMut(u64),
    ) -> Result<(), Setback> {
        let doomed_name = target.name.as_ref().and_then(|name| CString::new(name.0.as_slice()).ok());
        let name = doomed_name.as_deref().ok_or(Obstacle::Moved)?;
        let doomed = open_target(root, name, target).ok_or(Obstacle::Moved)?;
        let claim = ledger::claim(doomed.id).map_err(|error| match error {
            ClaimError::Reserved => Obstacle::Ineligible(Standing::Reserved),
            ClaimError::Unusable => Obstacle::Ineligible(Standing::ReservationsUnknown),
        })?;
        let walker = *self.walker.get_or_insert_with(|| Walker::fitted(&root.dir));
        let present =
            self.rescan(root, name, &claim, walker).filter(|present| present.id == target.id).ok_or(Obstacle::Moved)?;
        if present.standing != Standing::Completed {
            return Err(Obstacle::Ineligible(present.standing).into());
        }
        if let Some(obstacle) = objection().or((!target.is_unchanged_in(&present)).then_some(Obstacle::Changed)) {
            return Err(obstacle.into());
        }
        match &root.policy.command {
            Some(argv) => self.run_tool(argv, doomed, target, &claim, walker),
            None => match remover::remove(doomed, walker, &|| interrupt::requested().is_some(), progress) {
                (_, Ok(())) => Ok(()),
                (0, Err(obstacle)) => Err(obstacle.into()),
                (_, Err(obstacle)) => Err(Setback(Removal::PartlyRemoved, obstacle)),
            },
        }
    }

    fn run_tool(
        &mut self,
        argv: &[String],
        doomed: Doomed<'_>,
        target: &Target,
        claim: &Claim,
        walker: Walker,
    ) -> Result<(), Setback> {
        let Doomed { root, name, dir, id } = doomed;
        drop(dir);
        // The tool goes by path, so the path is checked at the last moment.
        let path = root.path.join(tree::os_name(name.to_bytes()));
        if !Dir::open_exact(&path).and_then(|dir| dir.facts()).is_ok_and(|facts| facts.id == id) {
            return Err(Obstacle::Moved.into());
        }
        let allowed = Duration::from_millis(self.policy.deadline_ms).max(SHORTEST_TOOL_TIME);
        let ran = tool::run(argv, &path, Instant::now() + allowed);
        let status = if root.dir.facts_of(name).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            Removal::Removed
        } else if self.rescan(root, name, claim, walker).is_some_and(|left| target.is_unchanged_in(&left)) {
            Removal::Spared
        } else {
            Removal::PartlyRemoved
        };
        // The tool may have started anything.
        self.survey = None;
        match (status, ran) {
            (Removal::Removed, Ok(())) => Ok(()),
            (_, ran) => Err(Setback(status, ran.err().unwrap_or(Obstacle::ToolLeftIt))),
        }
    }

    /// Judges one claimed child of a root afresh.
    fn rescan(&mut self, root: &Root<'_>, name: &CStr, claim: &Claim, walker: Walker) -> Option<Target> {
        self.survey.take_if(|(expiry, _)| Instant::now() > *expiry);
        let (_, uses) = self.survey.get_or_insert_with(|| {
            let started = Instant::now();
            let uses = Uses::survey(&self.layout.paths());
            (Instant::now() + (started.elapsed() * 10).clamp(SURVEY_LIFE[0], SURVEY_LIFE[1]), uses)
        });
        let deadline = Instant::now() + Duration::from_millis(self.policy.deadline_ms);
        let examination = Examination {
            purpose: &Purpose::Plan,
            with_names: false,
            maximum_depth: self.policy.maximum_depth,
            budget: Budget::new(deadline, self.policy.maximum_entries),
            uses,
            is_reserved: &|directory| Some(claim.in_use.contains(directory)),
            findings: Findings::default(),
        };
        let mut children = Listing::default();
        children.push(name, Kind::Directory, 0);
        walker.walk(&Scanner { examination: &examination, root, children: &children }, 1, &mut || ());
        lock(&examination.findings.targets).pop()
    }
}

/// Opens the very directory that was approved.
fn open_target<'a>(root: &'a Root<'a>, name: &'a CStr, target: &Target) -> Option<Doomed<'a>> {
    let dir = root.dir.open(name).ok()?;
    let facts = dir.facts().ok()?;
    (scanner::candidate_id(root, name, &dir, &facts) == target.id).then_some(Doomed { root, name, dir, id: facts.id })
}
