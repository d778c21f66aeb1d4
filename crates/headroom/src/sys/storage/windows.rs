//! Windows reports the capacity that the caller may use, so a quota is already in the figures.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use windows_sys::Win32::Foundation::{ERROR_INVALID_FUNCTION, ERROR_NOT_SUPPORTED};
use windows_sys::Win32::Storage::FileSystem::VOLUME_NAME_GUID;
use windows_sys::Win32::System::SystemServices::FILE_READ_ONLY_VOLUME;
use worker_headroom_core::evidence::Fault;
use worker_headroom_core::native::volume::windows_volume;
use worker_headroom_core::storage::{Failed, Survey};
use worker_headroom_core::{Limit, LimitKind, Status};

use crate::sys::win32::{file, is_error, volume};

#[derive(Default)]
pub struct Surveyor {}

impl Surveyor {
    pub fn survey(&mut self, path: &Path) -> Result<Survey, Failed> {
        let directory = file::open(path, 0).map_err(failed)?;
        let survey = survey(&directory).map_err(failed)?;
        let afterwards = file::open(path, 0).and_then(|again| file::id(&again)).map_err(failed)?;
        let same = afterwards == file::id(&directory).map_err(failed)?;
        same.then_some(survey).ok_or(Failed::because(Status::Unavailable, Fault::Replaced))
    }
}

fn survey(directory: &File) -> io::Result<Survey> {
    if !directory.metadata()?.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    let (serial, number) = file::id(directory)?;
    // A network share has no GUID. Its server's serial number is the same by every name it goes by.
    let guid = file::final_path(directory, VOLUME_NAME_GUID).ok();
    let key =
        guid.and_then(|path| windows_volume(&path.to_string_lossy())).unwrap_or_else(|| format!("serial:{serial}"));
    let space = volume::space(directory)?;
    let mut survey = Survey::new(&key, space);
    survey.limits.push(Limit::of_bytes(LimitKind::Quota.alias(&key), space.available, Some(space.total)));
    if volume::features(directory)? & FILE_READ_ONLY_VOLUME != 0 {
        survey.forbid_writing(LimitKind::ReadOnly, serial);
        return Ok(survey);
    }
    match file::may_add_to(directory) {
        Err(error) if error.kind() == ErrorKind::ReadOnlyFilesystem => {
            survey.forbid_writing(LimitKind::ReadOnly, serial)
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            survey.forbid_writing(LimitKind::Permission, number)
        }
        outcome => outcome?,
    }
    Ok(survey)
}

fn failed(error: io::Error) -> Failed {
    match error.kind() {
        ErrorKind::PermissionDenied => Status::Denied.into(),
        ErrorKind::NotFound => Failed::because(Status::Unavailable, Fault::Missing),
        ErrorKind::NotADirectory => Failed::because(Status::Unavailable, Fault::NotADirectory),
        ErrorKind::InvalidData => Status::Malformed.into(),
        _ if is_error(&error, ERROR_INVALID_FUNCTION) || is_error(&error, ERROR_NOT_SUPPORTED) => {
            Status::Unsupported.into()
        }
        _ => Status::Unavailable.into(),
    }
}
