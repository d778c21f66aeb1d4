//! A network with nothing but loopback, where servers can have their usual ports.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::support::Scratch;

/// The namespaces, and the servers in them, which end when it is dropped.
pub struct Network<'a> {
    scratch: &'a Scratch,
    processes: Vec<Child>,
}

impl<'a> Network<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        // glibc resolves no IPv4 address for Slurm while 127.0.0.1 is the only one configured.
        let setup = "ip link set lo up; ip address add 127.0.0.2/8 dev lo; hostname localhost; echo up; exec cat";
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "--uts", "sh", "-ec", setup]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = unshare.spawn().unwrap();
        assert_eq!(BufReader::new(holder.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "up");
        Self { scratch, processes: vec![holder] }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.scratch.command("nsenter");
        command.args(["--net", "--uts", "--target", &self.processes[0].id().to_string()]).arg(program);
        command
    }

    pub fn serve(&mut self, server: &mut Command) {
        self.processes.push(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }
}

impl Drop for Network<'_> {
    fn drop(&mut self) {
        for process in self.processes.iter_mut().rev() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
