//! litai's storage receiver.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use worker_headroom_core::config::{Place, Role};
use worker_headroom_core::evidence::{Evidence, Reading};
use worker_headroom_core::wire::exchange::Measure;
use worker_headroom_core::wire::storage::{LONGEST_PROBE_MS, REQUEST_LIMIT, Request, Response, ResponseSchema};
use worker_headroom_core::{Identity, Status, json};

use super::inspect::answer_by;
use super::ledger;
use super::watchdog::{self, Watchdog};
use crate::sys::host::OS;

/// `--receive --timeout-ms N`, given the arguments after `--receive`.
pub fn receive(arguments: &[OsString]) -> u8 {
    let started = Instant::now();
    let ceiling_ms = match arguments {
        [flag, value] if flag == "--timeout-ms" => value.to_str().and_then(|digits| digits.parse().ok()),
        _ => None,
    };
    let Some(ceiling_ms) = ceiling_ms.filter(|ms| (1..=LONGEST_PROBE_MS).contains(ms)) else {
        return watchdog::refuse("--receive takes --timeout-ms N, from 1 to 60000");
    };
    let watchdog = Watchdog::start(started + Duration::from_millis(ceiling_ms));
    match watchdog::read_request(REQUEST_LIMIT) {
        Ok(bytes) => answer(&bytes, started, ceiling_ms, &watchdog),
        Err(error) => watchdog::refuse(error.kind()),
    }
}

/// Answers the request that the environment carries.
pub fn receive_from_variable(request: &OsString) -> u8 {
    let started = Instant::now();
    let watchdog = Watchdog::start(started + Duration::from_millis(LONGEST_PROBE_MS));
    answer(request.as_encoded_bytes(), started, LONGEST_PROBE_MS, &watchdog)
}

fn answer(bytes: &[u8], started: Instant, ceiling_ms: u64, watchdog: &Watchdog) -> u8 {
    let request = match Request::decode(bytes, OS) {
        Ok(request) => request,
        Err(invalid) => return watchdog::refuse(invalid),
    };
    let request_identity = Identity::of_bytes(bytes);
    let reply = |evidence: Evidence| {
        let samples = evidence.readings.iter().map(Reading::to_wire).collect();
        json::canonical(&Response { schema: ResponseSchema, request_identity, os_family: OS, samples })
    };
    let roles: Vec<_> =
        request.paths.into_iter().map(|(alias, path)| Role::new(alias, Place::Directory(path))).collect();
    let budget_ms = ceiling_ms.min(request.timeout_ms);
    let timed_out = reply(Evidence::failed(OS, &roles, Status::TimedOut));
    let deadline = answer_by(started, budget_ms);
    if Instant::now() >= deadline {
        return watchdog.answer(&timed_out);
    }
    watchdog.rearm(started + Duration::from_millis(budget_ms), Some(timed_out));
    watchdog.answer(&reply(ledger::observe(&Measure { roles, as_user: None }, None, deadline)))
}
