//! Mounts that never answer. A check's output is read to its end, so returning shows that stdout closed.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::lab::Lab;
use crate::report::Report;
use crate::support::{Run, eventually, guest};

/// A FUSE mount that passes everything on to `source`.
struct Fuse(Child);

impl Fuse {
    fn mount(lab: &Lab, source: &str, point: &str) -> Self {
        let options = ["-f", "--multithreaded", "-o", "attr_timeout=0,entry_timeout=0"];
        lab.sh(&format!("open {point}"));
        let fuse = Self(lab.command("bindfs").args(options).args([source, point]).spawn().unwrap());
        eventually("it is mounted", || lab.command("mountpoint").args(["-q", point]).run().code == Some(0));
        fuse
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    fn stop(&self) {
        self.signal(Signal::STOP);
        eventually("every thread has stopped", || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.0.id())).unwrap().flatten();
            threads
                .flat_map(|thread| std::fs::read_to_string(thread.path().join("status")))
                .all(|status| status.contains("State:\tT"))
        });
    }
}

impl Drop for Fuse {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `unread` never reads its requests. `unanswered` reads them and waits on `unread`, which SIGKILL cannot end.
struct HungFuse {
    inner: Fuse,
    _outer: Fuse,
    lab: Lab,
}

impl HungFuse {
    fn new() -> Self {
        let lab = Lab::new("open source good");
        let inner = Fuse::mount(&lab, "source", "unread");
        let outer = Fuse::mount(&lab, "unread", "unanswered");
        lab.check("unread unanswered").unread_quota("unsupported").exits(0);
        inner.stop();
        Self { inner, _outer: outer, lab }
    }
}

/// How many copies of this lab's `headroom` are alive.
fn probes(lab: &Lab) -> usize {
    let binary = lab.scratch.public_headroom();
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.filter(|process| process.path().join("exe").read_link().is_ok_and(|exe| exe == binary)).count()
}

/// The roles before and behind the hung one are measured, by the controller and by the receiver.
fn assert_contained(lab: &Lab, hung: &str, seconds: u64) {
    let started = Instant::now();
    let report = lab.check(&format!("--timeout {seconds}s good {hung} .")).exits(2);
    assert_eq!(report.statuses(), ["measured", "timed-out", "measured"]);

    let identity = format!("sha256:{}", "0".repeat(64));
    let paths = [("a", hung), ("b", "good"), ("c", hung), ("d", "good")].map(|(role, path)| (role, lab.join(path)));
    let request = json!({
        "schema": "literate-ai/worker-storage-request@1", "worker_id": "here", "os_family": "linux",
        "worker_identity": identity, "policy_identity": identity, "job_identity": null,
        "nonce": "0".repeat(32), "timeout_ms": seconds * 1000, "paths": paths,
    });
    let reply =
        lab.headroom_as(0).args(["--receive", "--timeout-ms", "60000"]).run_with(request.to_string()).ok().json();
    let statuses = [0, 1, 2, 3].map(|role| &reply["samples"][role]["available_bytes"]["status"]);
    assert_eq!(statuses, ["timed-out", "measured", "timed-out", "measured"]);
    assert!(started.elapsed() < Duration::from_secs(2 * seconds + 15));
    lab.check("--need good=1M").healthy();
}

#[test]
#[ignore = "system test"]
fn a_fuse_server_that_reads_nothing_leaves_no_process() {
    let hung = HungFuse::new();
    assert_contained(&hung.lab, "unread", 2);
    eventually("every probe has died", || probes(&hung.lab) == 0);
}

#[test]
#[ignore = "system test"]
fn a_fuse_server_that_never_replies_does_not_hold_the_answer() {
    let hung = HungFuse::new();
    assert_contained(&hung.lab, "unanswered", 2);
    assert!(probes(&hung.lab) > 0, "this kind of hang outlives SIGKILL");
}

#[test]
#[ignore = "system test"]
fn fifty_checks_leave_four_stuck_processes_and_recovery_frees_them() {
    let hung = HungFuse::new();
    let lab = &hung.lab;
    for _ in 0..5 {
        std::thread::scope(|scope| {
            for _ in 0..10 {
                scope.spawn(|| lab.check("--timeout 1s unanswered").exits(2));
            }
        });
    }
    eventually("only the stuck probes are left", || probes(lab) <= 4);
    assert_eq!(lab.check("--timeout 3s unanswered good").faults(), ["still-stuck"]);
    hung.inner.signal(Signal::CONT);
    lab.check("unanswered").exits(0);
    eventually("every probe has died", || probes(lab) == 0);
}

#[test]
#[ignore = "system test"]
fn probes_stuck_on_a_mount_do_not_block_its_replacement() {
    let hung = HungFuse::new();
    let lab = &hung.lab;
    eventually("every slot is stuck", || lab.check("--timeout 500ms unanswered").faults() == ["still-stuck"]);
    lab.sh("umount --lazy --no-canonicalize $PWD/unanswered; mount -t tmpfs t unanswered");
    lab.check("--need unanswered=1M").healthy();
}

#[test]
#[ignore = "system test"]
fn slots_that_no_probe_holds_do_not_stop_a_check() {
    let lab = Lab::new("open good");
    // Each trace shows the next name that a probe would take.
    let take_next_slot = |_| {
        Report::of(lab.headroom_under("strace -f -o trace -e trace=bind"), "good").healthy();
        let trace = lab.sh("grep '= 0$' trace");
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(trace.split('"').nth(1).unwrap()).unwrap()).unwrap()
    };
    let _taken = [(); 4].map(take_next_slot);
    lab.check_as(0, "good").healthy();
}

#[test]
#[ignore = "system test"]
fn a_hard_nfs_mount_has_unknown_quotas_and_may_lose_its_server() {
    guest::run(|| {
        let lab = Lab::new(
            "modprobe -a nfsd nfsv4; open export nfs good; mount -t tmpfs -o size=64m t export
             mount -t nfsd nfsd /proc/fs/nfsd; touch /var/lib/nfs/etab; mkdir /var/lib/nfs/v4recovery
             exportfs -i -o rw,fsid=0,no_subtree_check 127.0.0.1:$PWD/export
             rpc.mountd -N 3 >/dev/null 2>&1; rpc.nfsd -N 3 -H 127.0.0.1 2; mount -t nfs4 -o hard 127.0.0.1:/ nfs",
        );
        assert_eq!(lab.check("--need nfs=1M").unread_quota("unsupported").exits(0).room(false), 64 << 20);
        let _stopped = StoppedNfs::new(&lab);
        assert_contained(&lab, "nfs", 6);
        eventually("every probe has died", || probes(&lab) == 0);
    });
}

/// The server comes back when this is dropped, or unmounting would wait for ever.
struct StoppedNfs<'a>(&'a Lab);

impl<'a> StoppedNfs<'a> {
    fn new(lab: &'a Lab) -> Self {
        lab.sh("rpc.nfsd 0");
        Self(lab)
    }
}

impl Drop for StoppedNfs<'_> {
    fn drop(&mut self) {
        self.0.sh("rpc.nfsd -N 3 -H 127.0.0.1 2; exportfs -i -o rw,fsid=0,no_subtree_check 127.0.0.1:$PWD/export");
    }
}
