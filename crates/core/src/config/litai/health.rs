//! litai's private health file.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::catalog::{Catalog, Entry, Reach};
use super::{decode, normalise_mappings};
use crate::capacity::{CapacityPolicy, RoleKind, RolePolicy};
use crate::cleanup::TaskOwned;
use crate::config::{
    CleanupPolicy, CleanupRoot, EnvironmentMapping, HealthCommand, HookPolicy, Place, PressurePolicy, Receiver, Role,
    Route, Ssh, Worker, ensure_argv, ensure_count, ensure_text, is_plain, sort_unique,
};
use crate::json::{not_null, nullable};
use crate::wire::storage::{LONGEST_PROBE_MS, REQUEST_VARIABLE, validate_paths};
use crate::{Alias, Identity, Invalid, OsFamily, ensure, ensure_range, schema_tag, units};

/// The largest health file, in bytes.
pub const HEALTH_LIMIT: usize = 64 << 10;

/// What a pressure or cleanup exchange may take beyond its own window.
const ALLOWANCE_MS: u64 = 5000;

schema_tag!(HealthSchema = "literate-ai/private-worker-health@1");
schema_tag!(CommandSchema = "literate-ai/private-worker-storage-command@1");

/// One worker's paths, receiver and policies.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend(
    "$id" = "literate-ai/private-worker-health@1",
    "required" = ["schema", "worker_id", "os_family", "paths", "python_executable", "health_command", "capacity"],
)))]
#[serde(deny_unknown_fields)]
pub struct HealthFile {
    #[serde(rename = "schema")]
    _schema: HealthSchema,
    /// A worker of the catalog.
    pub worker_id: Alias,
    os_family: OsFamily,
    /// Each role with its absolute path on the worker.
    #[cfg_attr(feature = "schema", schemars(length(min = 4, max = 16)))]
    paths: Vec<(Alias, String)>,
    /// Hashed into the policy's identity, and otherwise unused.
    #[serde(deserialize_with = "nullable")]
    python_executable: Option<String>,
    /// The receiver of a command worker.
    #[serde(deserialize_with = "nullable")]
    health_command: Option<Command>,
    capacity: Capacity,
    #[serde(default, deserialize_with = "not_null")]
    #[cfg_attr(feature = "schema", schemars(with = "PressurePolicy", skip_serializing_if = "Option::is_none"))]
    pressure: Option<PressurePolicy>,
    #[serde(default, deserialize_with = "not_null")]
    #[cfg_attr(feature = "schema", schemars(with = "Cleanup", skip_serializing_if = "Option::is_none"))]
    cleanup: Option<Cleanup>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Command {
    schema: CommandSchema,
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 128)))]
    command: Vec<String>,
    #[cfg_attr(feature = "schema", schemars(length(max = 32)))]
    environment: Vec<EnvironmentMapping>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Capacity {
    /// The roles of `paths`, with at least one of each kind.
    #[cfg_attr(feature = "schema", schemars(length(min = 4, max = 16)))]
    roles: Vec<RoleCapacity>,
    /// Whether a critical finding holds the job. If false, no role may have demand.
    write_heavy: bool,
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 3_600_000)))]
    maximum_age_ms: u64,
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 60_000)))]
    probe_timeout_ms: u64,
    #[cfg_attr(feature = "schema", schemars(range(max = 10)))]
    maximum_retries: u32,
    warning_headroom_bytes: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct RoleCapacity {
    role: Alias,
    kind: crate::config::settings::DirectoryKind,
    additional_bytes: u64,
    reserve_bytes: u64,
    #[cfg_attr(feature = "schema", schemars(range(max = 10_000)))]
    minimum_free_basis_points: u16,
    additional_inodes: u64,
    reserve_inodes: u64,
    require_quota: bool,
    require_inodes: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Cleanup {
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = 16)))]
    roots: Vec<Root>,
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 60_000)))]
    deadline_ms: u64,
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 100_000)))]
    maximum_entries: u64,
    #[cfg_attr(feature = "schema", schemars(range(max = 16)))]
    maximum_depth: u64,
    minimum_candidate_bytes: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Root {
    alias: Alias,
    /// A role's directory, or one beneath it.
    path: String,
    #[serde(rename = "ownership")]
    _ownership: TaskOwned,
    recovery: String,
    active_markers: Vec<String>,
    inactive_markers: Vec<String>,
    /// A tool's argv, with `{target}` as one whole argument.
    cleanup_command: Vec<String>,
}

impl HealthFile {
    /// Reads the file. [`HealthFile::worker`] checks the rules between its fields.
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        decode(bytes, HEALTH_LIMIT)
    }

    /// The worker that this file and its catalog entry describe.
    pub fn worker(mut self, catalog: &Catalog) -> Result<Worker, Invalid> {
        let entry = catalog
            .entry(&self.worker_id)
            .ok_or_else(|| Invalid::new("worker_id", "must be a worker of the catalog"))?;
        ensure(
            entry.os.is_none_or(|os| os == self.os_family),
            "os_family",
            "must be the one that the catalog requires",
        )?;
        sort_unique(&mut self.paths, |(role, _)| role, "paths")?;
        validate_paths(&self.paths, self.os_family)?;
        let route = self.route(entry)?;
        let bindings = json!({
            "schema": "literate-ai/private-worker-storage-bindings@1",
            "worker": entry.normalised,
            "os_family": self.os_family,
            "paths": self.paths,
            "python_executable": self.python_executable,
            "health_command": self.health_command,
        });
        let capacity = self.capacity.policy(&self.paths).map_err(|error| error.within("capacity"))?;
        self.pressure.iter().try_for_each(PressurePolicy::validate).map_err(|error| error.within("pressure"))?;
        let cleanup = self
            .cleanup
            .map(|cleanup| cleanup.policy(self.os_family))
            .transpose()
            .map_err(|error| error.within("cleanup"))?;
        let pressure_ms = self.pressure.as_ref().map_or(0, |policy| units::millis(policy.window()) + ALLOWANCE_MS);
        let cleanup_ms = cleanup.as_ref().map_or(0, |policy| policy.deadline_ms + ALLOWANCE_MS);
        Worker {
            id: self.worker_id,
            os: Some(self.os_family),
            route,
            roles: self.paths.into_iter().map(|(alias, path)| Role::new(alias, Place::Directory(path))).collect(),
            new_role: RolePolicy::new(Alias::known("path"), RoleKind::Workspace),
            // A health command is asked the three things in turn.
            deadline_ms: capacity.probe_timeout_ms + pressure_ms + cleanup_ms,
            capacity,
            pressure: self.pressure,
            cleanup,
            as_user: None,
            recovery_margin_basis_points: 0,
            workspace: entry.workspace.clone(),
            hook: HookPolicy::default(),
            identity: Identity::of(&entry.normalised),
            bindings_identity: Identity::of(&bindings),
        }
        .validated()
    }

    fn route(&mut self, entry: &Entry) -> Result<Route, Invalid> {
        if let Some(python) = &self.python_executable {
            let field = "python_executable";
            ensure(
                matches!(entry.reach, Reach::Ssh { .. } | Reach::Remote),
                field,
                "must be null except for an ssh worker",
            )?;
            ensure_text(python, 4096, field)?;
            ensure(
                self.os_family != OsFamily::Windows || is_plain(python, " _.:/\\-"),
                field,
                "must be a plain Windows path",
            )?;
        }
        if let Some(command) = &mut self.health_command {
            ensure(entry.reach == Reach::Command, "health_command", "must be null except for a command worker")?;
            command.normalise().map_err(|error| error.within("health_command"))?;
        }
        Ok(match &entry.reach {
            Reach::Local => Route::Local,
            Reach::Remote => Route::Unsupported,
            Reach::Command => {
                let command = self.health_command.clone();
                Route::Command(
                    command.map(|Command { command, environment, .. }| HealthCommand { argv: command, environment }),
                )
            }
            Reach::Ssh { program, user, host } => {
                let ssh = Ssh::parse(&format!("{user}@{host}"), Receiver { executable: None, stage: true });
                ssh.map_or(Route::Unsupported, |ssh| Route::Ssh(Ssh { program: program.to_string(), ..ssh }))
            }
        })
    }
}

impl Command {
    fn normalise(&mut self) -> Result<(), Invalid> {
        ensure_argv(&self.command, "command")?;
        ensure(
            !self.command.iter().any(|argument| argument == "{request_file}"),
            "command",
            "must not hold {request_file}",
        )?;
        ensure(
            self.command.iter().map(|argument| argument.len() + 1).sum::<usize>() <= 8192,
            "command",
            "must be at most 8 KiB",
        )?;
        ensure_count(&self.environment, 0..=32, "environment")?;
        let reserved = self.environment.iter().any(|mapping| mapping.name == REQUEST_VARIABLE);
        ensure(!reserved, "environment", "must not set LITAI_WORKER_STORAGE_REQUEST")?;
        normalise_mappings(&mut self.environment)
    }
}

impl Capacity {
    fn policy(self, paths: &[(Alias, String)]) -> Result<CapacityPolicy, Invalid> {
        ensure_range(self.maximum_age_ms, 1..=3_600_000, "maximum_age_ms")?;
        ensure_range(self.probe_timeout_ms, 1..=LONGEST_PROBE_MS, "probe_timeout_ms")?;
        ensure(self.probe_timeout_ms <= self.maximum_age_ms, "probe_timeout_ms", "must not exceed maximum_age_ms")?;
        ensure_range(self.maximum_retries, 0..=10, "maximum_retries")?;
        for (index, role) in self.roles.iter().enumerate() {
            ensure_range(
                role.minimum_free_basis_points,
                0..=10_000,
                &format!("roles[{index}].minimum_free_basis_points"),
            )?;
        }
        let mut roles: Vec<_> = self.roles.into_iter().map(RoleCapacity::policy).collect();
        sort_unique(&mut roles, |role| &role.role, "roles")?;
        ensure(
            roles.iter().map(|role| &role.role).eq(paths.iter().map(|(role, _)| role)),
            "roles",
            "must be the roles of paths",
        )?;
        let has = |kind: &RoleKind| !kind.is_directory() || roles.iter().any(|role| role.kind == *kind);
        ensure(RoleKind::ALL.iter().all(has), "roles", "must include the kinds workspace, temp, cache and output")?;
        ensure(
            self.write_heavy || !roles.iter().any(RolePolicy::has_demand),
            "write_heavy",
            "must be true if a role has demand",
        )?;
        Ok(CapacityPolicy {
            roles,
            write_heavy: self.write_heavy,
            maximum_age_ms: self.maximum_age_ms,
            probe_timeout_ms: self.probe_timeout_ms,
            maximum_retries: self.maximum_retries,
            warning_headroom_bytes: self.warning_headroom_bytes,
            warning_share: None,
            hold_when_exhausted: false,
        })
    }
}

impl RoleCapacity {
    fn policy(self) -> RolePolicy {
        RolePolicy {
            additional_bytes: self.additional_bytes,
            reserve_bytes: self.reserve_bytes,
            minimum_free_basis_points: self.minimum_free_basis_points,
            additional_inodes: self.additional_inodes,
            reserve_inodes: self.reserve_inodes,
            require_quota: self.require_quota,
            require_inodes: self.require_inodes,
            ..RolePolicy::new(self.role, self.kind.into())
        }
    }
}

impl Cleanup {
    fn policy(self, os: OsFamily) -> Result<CleanupPolicy, Invalid> {
        let Self { roots, deadline_ms, maximum_entries, maximum_depth, minimum_candidate_bytes } = self;
        ensure_count(&roots, 1..=16, "roots")?;
        ensure_range(deadline_ms, 1..=60_000, "deadline_ms")?;
        ensure_range(maximum_entries, 1..=100_000, "maximum_entries")?;
        ensure_range(maximum_depth, 0..=16, "maximum_depth")?;
        let root = |(index, root): (usize, Root)| {
            root.validated(os).map_err(|error| error.within(format_args!("roots[{index}]")))
        };
        let mut roots = roots.into_iter().enumerate().map(root).collect::<Result<Vec<_>, _>>()?;
        sort_unique(&mut roots, |root| &root.alias, "roots")?;
        Ok(CleanupPolicy { roots, deadline_ms, maximum_entries, maximum_depth, minimum_candidate_bytes })
    }
}

impl Root {
    fn validated(self, os: OsFamily) -> Result<CleanupRoot, Invalid> {
        let Self { alias, path, recovery, active_markers, inactive_markers, cleanup_command, .. } = self;
        ensure(os.is_absolute(&path), "path", "must be absolute")?;
        let root = CleanupRoot {
            alias,
            path,
            recovery,
            active_markers,
            completed_markers: inactive_markers,
            command: Some(cleanup_command),
        };
        root.validated(["active_markers", "inactive_markers", "cleanup_command"])
    }
}
