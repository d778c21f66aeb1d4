//! `headroom --exchange`.

/// Serves operations until stdin ends, given the arguments after the flag. Returns the exit status.
pub fn receive(_arguments: &[std::ffi::OsString]) -> u8 {
    super::watchdog::BAD_REQUEST
}
