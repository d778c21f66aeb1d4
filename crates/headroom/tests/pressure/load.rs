//! Busy against overloaded, under real load. The host's own queue would count, so these run in a guest.

use std::process::Command;

use crate::cgroup::{Cgroup, Load, SPIN, in_version_1_guest};
use crate::memory::guest_disk;
use crate::support::{HEADROOM, Ran, Run, Scratch, eventually, guest};
use crate::{check, finding, judgement, receiver};

fn sampled(headroom: &mut Command) -> Ran {
    check(headroom, "--pressure --timeout 60s")
}

/// A load takes a while to build up.
#[track_caller]
fn becomes(expected: &str, resource: &str, headroom: impl Fn() -> Command) -> Ran {
    let mut seen = Vec::new();
    while seen.len() < 10 {
        let ran = sampled(&mut headroom());
        if judgement(&ran, resource) == expected {
            return ran;
        }
        seen.push(finding(&ran, resource).to_string());
    }
    panic!("never {expected}: {seen:#?}");
}

#[test]
#[ignore = "system test"]
fn cpu_on_version_2() {
    guest::run_with(&[("GUEST_CPUS", "2")], || {
        busy_is_not_overloaded();
        only_the_cpus_we_may_use_count();
        a_spent_quota_is_a_busy_cpu();
    });
}

#[test]
#[ignore = "system test"]
fn version_1() {
    in_version_1_guest(|| {
        a_spent_quota_is_a_busy_cpu();
        an_oom_kill_is_impact();
    });
}

#[test]
#[ignore = "system test"]
fn paging_on_version_2() {
    guest::run(|| {
        Command::new("sh").args(["-ec", "mkswap $0; swapon $0", guest::DISKS[3]]).run().ok();
        disk_writes_are_not_paging();
        swapping_holds_its_own_cgroup_only();
        an_oom_kill_is_impact();
    });
}

fn busy_is_not_overloaded() {
    let scratch = Scratch::new();
    assert_eq!(judgement(&sampled(&mut scratch.headroom()), "cpu"), "healthy load-not-sustained");
    let spin = |copies| Load::of(copies, scratch.command("sh").args(["-c", SPIN]));
    let _two_a_cpu = spin(4);
    becomes("healthy busy-progressing", "cpu", || scratch.headroom()).ok();
    let _six_a_cpu = spin(8);
    becomes("warning sustained-load-impact", "cpu", || scratch.headroom()).ok();
}

fn only_the_cpus_we_may_use_count() {
    let scratch = Scratch::new();
    let pinned = |cpus: &str, program: &str| {
        let mut command = scratch.command("taskset");
        command.args(["-c", cpus, program]);
        command
    };
    let _load = Load::of(1, pinned("0", "sh").args(["-c", SPIN]));
    becomes("healthy busy-progressing", "cpu", || pinned("0", HEADROOM));
    assert_eq!(judgement(&sampled(&mut pinned("0,1", HEADROOM)), "cpu"), "healthy load-not-sustained");
}

fn a_spent_quota_is_a_busy_cpu() {
    let scratch = Scratch::new();
    let parent = Cgroup::with_cpu(50);
    let (jobs, group) = (parent.child(), parent.child());
    let _one = Load::of(1, &mut jobs.shell(&scratch, SPIN));
    becomes("healthy busy-progressing", "cpu", || group.headroom(&scratch)).ok();
    let _many = Load::of(5, &mut jobs.shell(&scratch, SPIN));
    becomes("warning sustained-load-impact", "cpu", || group.headroom(&scratch)).ok();
}

fn disk_writes_are_not_paging() {
    let scratch = Scratch::new();
    let disk = guest_disk(&scratch);
    let write = "while :; do echo >>rounds; dd if=/dev/zero of=disk/file bs=1M count=16 conv=fsync & wait; done";
    let load = Load::of(1, scratch.command("sh").args(["-c", write]));
    eventually("writing has begun", || std::fs::read(scratch.join("rounds")).is_ok_and(|rounds| rounds.len() > 1));
    for sample in receiver::samples(&mut scratch.headroom(), 4, 250) {
        assert_eq!(sample.paging_bytes_per_second.value(), Some(0));
    }
    // Under a floor that no machine meets, any paging or stall would hold.
    scratch.write("floor.toml", "[defaults.pressure]\nmin_memory = '1E'\nmax_paging = 0");
    let ran = sampled(scratch.headroom().env("HEADROOM_CONFIG", scratch.join("floor.toml"))).ok();
    assert_eq!(judgement(&ran, "memory"), "warning memory-reserve-low");
    drop((load, disk));
}

/// Goes round and round a buffer of 96 MiB.
const HOG: &str = "dd if=/dev/zero of=/dev/null bs=96M";

fn swapping_holds_its_own_cgroup_only() {
    let scratch = Scratch::new();
    let (parent, neighbour) = (Cgroup::with_memory(48), Cgroup::with_memory(48));
    let (job, checker) = (parent.child(), parent.child());
    let _hog = Load::of(1, &mut job.shell(&scratch, &format!("exec {HOG}")));
    let held = becomes("critical sustained-memory-pressure", "memory", || checker.headroom(&scratch)).exits(1);
    assert_eq!(held.result()["cause"], "worker");
    eventually("paging and stalls are both seen", || {
        let samples = receiver::samples(&mut checker.headroom(&scratch), 3, 500);
        let paging = samples.iter().all(|sample| sample.paging_bytes_per_second.value() > Some(0));
        paging && samples.iter().all(|sample| sample.progress.value() == Some(0))
    });
    assert_eq!(judgement(&sampled(&mut neighbour.headroom(&scratch)).ok(), "memory"), "warning memory-reserve-low");
    assert_eq!(judgement(&sampled(&mut scratch.headroom()).ok(), "memory"), "healthy memory-sufficient");
}

fn an_oom_kill_is_impact() {
    let scratch = Scratch::new();
    let group = Cgroup::with_memory(48);
    if group.is_version_1() {
        group.set("memory.swappiness", "0")
    } else {
        group.set("memory.swap.max", "0")
    }
    let calm = becomes("warning memory-reserve-low", "memory", || group.headroom(&scratch)).ok();
    assert!(finding(&calm, "memory")["measured"].as_u64().unwrap() > 16 << 20);
    // The hog dies well inside the window.
    scratch.write("long.toml", "[defaults.pressure]\ninterval = '1s'");
    let mut killed = group.shell(&scratch, &format!("(sleep 1.5; exec choom -n 1000 -- {HOG}) & exec \"$@\""));
    let ran = sampled(killed.arg(HEADROOM).env("HEADROOM_CONFIG", scratch.join("long.toml")));
    assert_eq!(judgement(&ran.exits(1), "memory"), "critical sustained-memory-pressure");
}
