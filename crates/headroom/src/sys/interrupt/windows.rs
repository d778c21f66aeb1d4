use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

const SIGINT: i32 = 2;

/// Handles Ctrl-C and Ctrl-Break. Children need no killing: their job objects die with this process.
pub fn install() {
    // SAFETY: the handler uses only atomics.
    unsafe { SetConsoleCtrlHandler(Some(on_event), 1) };
}

/// Returning false passes the event to the system's handler, which ends the process.
extern "system" fn on_event(event: u32) -> BOOL {
    ([CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event) && super::note(SIGINT)).into()
}
