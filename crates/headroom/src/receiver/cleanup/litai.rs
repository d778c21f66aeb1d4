//! litai's cleanup receiver.

use std::time::{Duration, Instant};

use worker_headroom_core::cleanup::litai::{CANDIDATE_ROOM, LONGEST_SCAN_MS, REQUEST_LIMIT, Request, Response};
use worker_headroom_core::cleanup::{Investigation, Scan};
use worker_headroom_core::{Identity, json};

use super::{GRACE, investigate_within};
use crate::receiver::watchdog::{self, Watchdog};
use crate::sys::host::OS;

/// `--cleanup-investigate`. Returns the exit status.
pub fn receive() -> u8 {
    let started = Instant::now();
    let watchdog = Watchdog::start(started + Duration::from_millis(LONGEST_SCAN_MS));
    let bytes = match watchdog::read_request(REQUEST_LIMIT) {
        Ok(bytes) => bytes,
        Err(error) => return watchdog::refuse(error.kind()),
    };
    let request = match Request::decode(&bytes, OS) {
        Ok(request) => request,
        Err(invalid) => return watchdog::refuse(invalid),
    };
    let policy = request.policy();
    let reply = |investigation| json::canonical(&Response::new(Identity::of_bytes(&bytes), OS, investigation));
    let nothing = || Investigation::of(&Scan::default(), &policy, CANDIDATE_ROOM);
    let give_up = started + Duration::from_millis(request.deadline_ms) + GRACE / 2;
    if Instant::now() >= give_up {
        return watchdog.answer(&reply(nothing()));
    }
    watchdog.rearm(give_up + GRACE / 2, Some(reply(nothing())));
    let investigation = investigate_within(&policy, None, give_up, CANDIDATE_ROOM);
    watchdog.answer(&reply(if investigation.status.has_scanned() { investigation } else { nothing() }))
}
