//! What the kernel says about one mount, at a cost that does not grow with the number of others.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, StatxFlags, major, minor, statx};
use worker_headroom_core::storage::mount_text::{MountLine, unescape};

use crate::sys::storage::unix::Directory;

/// The superblock's options, escaped and separated by commas.
pub fn options(directory: &Directory) -> Option<Vec<u8>> {
    statmount(directory.fd(), Text::Options)
        .filter(|options| !options.is_empty())
        .or_else(|| from_table(directory, |line| line.options.to_vec()))
}

/// Like [`options`], but sparing the mount table on kernels without `statmount`.
pub fn ext4_options(directory: &Directory) -> Option<Vec<u8>> {
    let from_proc = || {
        let device = directory.device();
        let link = fs::read_link(format!("/sys/dev/block/{}:{}", major(device), minor(device))).ok()?;
        fs::read(Path::new("/proc/fs/ext4").join(link.file_name()?).join("options")).ok()
    };
    // An empty answer may come from a kernel that gives no options, but those predate every state
    // that ext4 shows there.
    statmount(directory.fd(), Text::Options)
        .or_else(from_proc)
        .or_else(|| from_table(directory, |line| line.options.to_vec()))
}

/// What was mounted: for ZFS, the dataset's name.
pub fn source(directory: &Directory) -> Option<Vec<u8>> {
    statmount(directory.fd(), Text::Source)
        .filter(|source| !source.is_empty())
        .or_else(|| from_table(directory, |line| unescape(line.source)))
}

/// The id of the mount that covers `path`, judged by its text alone, so that a hung one is not touched.
pub fn covering(path: &Path) -> Option<u64> {
    table()
        .filter_map(|line| {
            let line = MountLine::parse(&line)?;
            let point = unescape(line.mount_point);
            path.starts_with(OsStr::from_bytes(&point)).then_some((point.len(), line.id))
        })
        .max_by_key(|(depth, _)| *depth)
        .map(|(_, id)| id)
}

/// The kernel formats lines only as they are read, so stopping early is cheap.
fn table() -> impl Iterator<Item = Vec<u8>> {
    File::open("/proc/self/mountinfo")
        .into_iter()
        .flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok))
}

fn from_table(directory: &Directory, field: impl Fn(&MountLine) -> Vec<u8>) -> Option<Vec<u8>> {
    let device = (major(directory.device()), minor(directory.device()));
    table().find_map(|line| MountLine::parse(&line).filter(|line| line.device == device).as_ref().map(&field))
}

#[derive(Clone, Copy)]
enum Text {
    Options,
    Source,
}

/// One string from `statmount` (Linux 6.8), empty if the kernel gave none.
fn statmount(directory: BorrowedFd, text: Text) -> Option<Vec<u8>> {
    const SYS_STATMOUNT: libc::c_long = libc::SYS_quotactl_fd + 14;
    const STATX_MNT_ID_UNIQUE: u32 = 0x4000;
    // Byte offsets in `struct statmount` of `linux/mount.h`.
    const MASK_AT: usize = 8;
    const STRINGS_AT: usize = 512;
    let (bit, offset_at): (u64, usize) = match text {
        Text::Options => (0x80, 4),
        Text::Source => (0x200, 124),
    };

    #[repr(C)]
    struct Request {
        size: u32,
        spare: u32,
        mount: u64,
        wanted: u64,
    }

    let wanted = StatxFlags::from_bits_retain(STATX_MNT_ID_UNIQUE);
    let found = statx(directory, c"", AtFlags::EMPTY_PATH, wanted).ok()?;
    if found.stx_mask & STATX_MNT_ID_UNIQUE == 0 {
        return None;
    }
    let request = Request { size: size_of::<Request>() as u32, spare: 0, mount: found.stx_mnt_id, wanted: bit };
    // An overlay of many layers can overflow this, and is then looked up in the table.
    let mut answer = [0_u8; 3072];
    // SAFETY: the kernel reads `request.size` bytes and writes no more than the length given.
    let result = unsafe { libc::syscall(SYS_STATMOUNT, &raw const request, answer.as_mut_ptr(), answer.len(), 0) };
    if result < 0 {
        return None;
    }
    if u64::from_ne_bytes(*answer[MASK_AT..].first_chunk()?) & bit == 0 {
        return Some(Vec::new());
    }
    let start = STRINGS_AT + u32::from_ne_bytes(*answer[offset_at..].first_chunk()?) as usize;
    Some(CStr::from_bytes_until_nul(answer.get(start..)?).ok()?.to_bytes().to_vec())
}
