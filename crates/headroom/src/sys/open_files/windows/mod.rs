//! Looks at the file handles and mapped files of each process that this user may open. A working
//! directory is one of the handles, and a running program is one of the mappings.

mod handles;
mod mappings;

use std::collections::HashMap;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::sync::Arc;
use std::{env, fs, io, ptr};

use windows_sys::Win32::Foundation::{GetLastError, LUID};
use windows_sys::Win32::Security::{
    AdjustTokenPrivileges, LUID_AND_ATTRIBUTES, LookupPrivilegeValueW, SE_DEBUG_NAME, SE_PRIVILEGE_ENABLED,
    TOKEN_ADJUST_PRIVILEGES, TOKEN_PRIVILEGES,
};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_DUP_HANDLE, PROCESS_QUERY_INFORMATION};

use super::{Held, Sight, Survey};
use crate::sys::win32::processes::processes;
use crate::sys::win32::{own, security};

/// It holds no job's files, and security software takes any interest in it for an attack.
const LEFT_ALONE: &str = "lsass.exe";

/// A process that could be opened.
struct Holder {
    pid: u32,
    name: String,
    handle: OwnedHandle,
}

pub fn survey(roots: &[&Path]) -> Survey {
    try_survey(roots).unwrap_or_default()
}

fn try_survey(roots: &[&Path]) -> io::Result<Survey> {
    let reaches_everyone = enable_debug_privilege();
    let holders = open_processes()?;
    let (mut held, saw_every_handle) = handles::held(&holders, roots)?;
    held.extend(mappings::held(&holders, roots)?);
    let own_directory = env::current_dir().and_then(fs::canonicalize).ok();
    held.push(Held { pid: std::process::id(), id: None, path: own_directory, deleted: None });
    let sight = match security::current_owner() {
        Some(_) if saw_every_handle && reaches_everyone => Sight::AllBut(Vec::new()),
        Some(user) if saw_every_handle => Sight::Only(user),
        _ => Sight::Nobody,
    };
    Ok(Survey { held, sight, ..Survey::default() })
}

/// Leaves out this process, other users' without the debug privilege, and the system's protected ones.
fn open_processes() -> io::Result<HashMap<u32, Arc<Holder>>> {
    let mut all = processes()?;
    all.retain(|process| process.pid != std::process::id() && !process.name.eq_ignore_ascii_case(LEFT_ALONE));
    let opened = all.into_iter().filter_map(|process| {
        // SAFETY: takes no pointer, and the new handle is ours to close.
        let handle =
            unsafe { own(OpenProcess(PROCESS_DUP_HANDLE | PROCESS_QUERY_INFORMATION, 0, process.pid)) }.ok()?;
        Some((process.pid, Arc::new(Holder { pid: process.pid, name: process.name, handle })))
    });
    Ok(opened.collect())
}

/// An elevated administrator has the privilege to open any user's process, but switched off.
fn enable_debug_privilege() -> bool {
    let Ok(token) = security::own_token(TOKEN_ADJUST_PRIVILEGES) else { return false };
    let mut privilege = LUID::default();
    // SAFETY: the name is a constant, the structures outlive the calls, and the old state is not asked for.
    unsafe {
        if LookupPrivilegeValueW(ptr::null(), SE_DEBUG_NAME, &raw mut privilege) == 0 {
            return false;
        }
        let enabled = LUID_AND_ATTRIBUTES { Luid: privilege, Attributes: SE_PRIVILEGE_ENABLED };
        let wanted = TOKEN_PRIVILEGES { PrivilegeCount: 1, Privileges: [enabled] };
        // It succeeds without the privilege too, and then sets an error.
        AdjustTokenPrivileges(token.as_raw_handle(), 0, &raw const wanted, 0, ptr::null_mut(), ptr::null_mut()) != 0
            && GetLastError() == 0
    }
}
