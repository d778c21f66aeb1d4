//! Finds out which directories a job will use.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use worker_headroom_core::Alias;
use worker_headroom_core::config::Role;
use worker_headroom_core::leases::{Directory, Reserve};
use worker_headroom_core::units::millis;

use crate::clock;
use crate::process::{Helper, Task};
use crate::receiver::places;
use crate::sys::ledger::{directory_id, may_share_blocks};
use crate::sys::storage::claim_slot;

/// Those of a job's directories that exist.
pub(super) struct Directories {
    pub roles: BTreeMap<Alias, Directory>,
    pub start: Option<Directory>,
}

/// `None` if a role did not answer, or one with a need is not there.
pub(super) fn directories(request: &Reserve, deadline: Instant) -> Option<Directories> {
    let wait_ms = millis(clock::until(deadline));
    let survey = Survey { roles: request.measure.roles.clone(), workspace: request.workspace.clone(), wait_ms };
    let mut helper = Helper::start(&survey).ok()?;
    let roles = helper.next(deadline).ok()??;
    let is_there = |role: &Role| !role.place.is_directory() || roles.contains_key(&role.alias);
    let is_needed = |role: &&Role| request.capacity.role(&role.alias).is_some_and(|role| role.has_demand());
    // A hung mount that no role uses holds no job, even one that starts there.
    let start = helper.next(deadline).ok().flatten().and_then(|found| found.into_values().next());
    survey.roles.iter().filter(is_needed).all(is_there).then_some(Directories { roles, start })
}

/// Gives the roles' directories, and then the one that the job starts in, if that is no role's.
#[derive(Serialize, Deserialize)]
pub(super) struct Survey {
    roles: Vec<Role>,
    workspace: Option<String>,
    /// How long to wait for earlier probes of a path to come unstuck.
    wait_ms: u64,
}

impl Task for Survey {
    const NAME: &'static str = "ledger-survey";
    type Output = BTreeMap<Alias, Directory>;

    fn run(&self, emit: &mut dyn FnMut(Self::Output)) {
        let give_up = Instant::now() + Duration::from_millis(self.wait_ms);
        let roles = self.roles.iter().filter_map(|role| Some((role.alias.clone(), places::directory(&role.place)?)));
        let roles: Vec<_> = roles.collect();
        let start = places::expand(self.workspace.as_deref().unwrap_or("."));
        let start = start.filter(|start| roles.iter().all(|(_, path)| path != start));
        for paths in [roles, start.map(|path| (Alias::known("start"), path)).into_iter().collect()] {
            let mut found = BTreeMap::new();
            for (alias, path) in paths {
                let Some(_slot) = claim_slot(&path, give_up) else { return };
                found.extend(describe(&path).map(|directory| (alias, directory)));
            }
            emit(found);
        }
    }
}

fn describe(path: &Path) -> Option<Directory> {
    let path = fs::canonicalize(path).ok()?;
    Some(Directory {
        lineage: path.ancestors().map(directory_id).collect::<Result<_, _>>().ok()?,
        may_share_blocks: may_share_blocks(&path),
        path: path.to_string_lossy().into_owned(),
    })
}
