//! litai's pressure receiver.

use std::time::{Duration, Instant};

use worker_headroom_core::pressure::{REQUEST_LIMIT, REQUEST_VARIABLE, Request, Response, failed_samples};
use worker_headroom_core::{Identity, Status, json};

use crate::receiver::watchdog::{self, Watchdog};
use crate::sys::host::OS;

/// A controller waits 5 s beyond the window. Reading the request and a stalled GPU query share this much of it.
const ALLOWANCE: Duration = Duration::from_secs(4);
/// Lets the sampler give up on a GPU, and still report the rest, before the watchdog speaks.
const WATCHDOG_MARGIN: Duration = Duration::from_millis(500);

/// `--pressure-receive`. Returns the exit status.
pub fn receive() -> u8 {
    let started = Instant::now();
    let watchdog = Watchdog::start(started + ALLOWANCE);
    let from_variable = std::env::var_os(REQUEST_VARIABLE).map(|request| Ok(request.into_encoded_bytes()));
    let bytes = match from_variable.unwrap_or_else(|| watchdog::read_request(REQUEST_LIMIT)) {
        Ok(bytes) => bytes,
        Err(error) => return watchdog::refuse(error.kind()),
    };
    let request = match Request::decode(&bytes, OS) {
        Ok(request) => request,
        Err(invalid) => return watchdog::refuse(invalid),
    };
    let reply = |samples| {
        let mut line = json::canonical(&Response::new(&request, Identity::of_bytes(&bytes), samples));
        line.push(b'\n');
        line
    };
    let sampling = request.sampling();
    let deadline = started + sampling.window + ALLOWANCE;
    watchdog.rearm(deadline + WATCHDOG_MARGIN, Some(reply(failed_samples(sampling, Status::TimedOut))));
    watchdog.answer(&reply(super::sample(request.sustained_samples, request.sample_interval_ms, deadline)))
}
