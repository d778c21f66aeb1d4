//! Runs one command as the site's user, with something taken away.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use crate::site::Site;
use crate::support::Ran;

#[derive(Clone, Copy, Debug)]
pub enum Lack {
    Nothing,
    Bytes,
    /// The ledger is on another filesystem, as it is by default.
    Inodes,
    InodesForTheLedgerToo,
    /// The user may have this many processes and threads in all.
    Tasks(u32),
    Descriptors(u32),
    /// A redirection such as `>&-`.
    Stream(&'static str),
    /// Stdout is a pipe whose reader has gone.
    Reader,
    Proc,
    Home,
    WritableRoot,
    /// A seccomp filter fails these system calls with this errno.
    Calls(&'static [libc::c_long], i32),
}

impl Site {
    /// Runs `headroom ARGUMENTS`, which are shell words. A run that hangs is killed, and has no exit code or 137.
    pub fn run(&self, lack: Lack, arguments: &str, input: &str) -> Ran {
        let mut command = self.command("timeout");
        let (mut sandbox, mut limits, mut redirection) = ("--dev-bind / /", String::new(), "");
        let [stdin, stdout, stderr] = ["stdin", "stdout", "stderr"].map(|name| self.scratch.join(name));
        fs::write(&stdin, input).unwrap();
        command.stdin(File::open(stdin).unwrap());
        // Files, so that a process left behind cannot hang the test by holding a pipe.
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        match lack {
            Lack::Nothing => {}
            Lack::Bytes => self.exhaust(&[0; 64 << 10]),
            Lack::Inodes => {
                self.exhaust(&[]);
                command.env("HEADROOM_LEASE_DIR", self.scratch.join("leases"));
            }
            Lack::InodesForTheLedgerToo => self.exhaust(&[]),
            Lack::Tasks(most) => limits = format!("--nproc={most}"),
            Lack::Descriptors(most) => limits = format!("--nofile={most}"),
            Lack::Stream(words) => redirection = words,
            Lack::Reader => drop(command.stdout(Stdio::from(std::io::pipe().unwrap().1))),
            Lack::Proc => sandbox = "--dev-bind / / --tmpfs /proc",
            Lack::Home => drop(command.env_remove("HOME")),
            Lack::WritableRoot => sandbox = "--ro-bind / / --dev-bind /dev /dev",
            Lack::Calls(calls, errno) => {
                command.env("FILTER", self.scratch.write("filter", seccomp_filter(calls, errno)));
                sandbox = "--dev-bind / / --seccomp 9 9<\"$FILTER\"";
            }
        }
        let user = self.user;
        let script = format!(
            "exec bwrap {sandbox} setpriv --reuid {user} --regid {user} --clear-groups \
             sh -c 'exec prlimit --core=0 {limits} \"$@\" {redirection}' sh headroom {arguments}"
        );
        let code = command.args(["--signal=KILL", "60", "sh", "-c", &script]).status().unwrap().code();
        let [stdout, stderr] =
            [stdout, stderr].map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
        Ran { code, stdout, stderr }
    }

    /// Adds files of this content until the mount takes no more.
    fn exhaust(&self, content: &[u8]) {
        let filler = self.scratch.dir(self.disk.join("filler"));
        if content.is_empty() {
            (0..).map(|count| File::create(filler.join(count.to_string()))).find(Result::is_err);
        } else {
            let mut file = File::options().create(true).append(true).open(filler.join("bytes")).unwrap();
            while file.write_all(content).is_ok() {}
        }
    }
}

/// Classic BPF, as `struct sock_filter` records.
fn seccomp_filter(calls: &[libc::c_long], errno: i32) -> Vec<u8> {
    let step = |code: u32, skip_if_false: u8, operand: u32| {
        [&(code as u16).to_ne_bytes()[..], &[0, skip_if_false], &operand.to_ne_bytes()].concat()
    };
    let load_call_number = step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0);
    let deny = |&call: &libc::c_long| {
        let matches = step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32);
        [matches, step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | errno as u32)].concat()
    };
    [load_call_number, calls.iter().flat_map(deny).collect(), step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW)].concat()
}
