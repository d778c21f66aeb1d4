//! Jobs that really write, on a tmpfs of 100 MiB.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::site::{Job, Site};
use crate::support::mounts::Mount;
use crate::support::process::signal;
use crate::support::{HEADROOM, Run, USER, eventually, need};

/// `headroom run` for the Nth job, which needs so many MiB in a directory.
pub type Runner<'a> = &'a dyn Fn(usize, &Path, u64) -> Command;

fn as_user(site: &Site, user: u32, words: &[&str], directory: &Path, units: u64) -> Command {
    let mut command = site.scratch.headroom_as(user);
    command.args(words).args(site.needs(directory, units));
    command
}

/// Eight jobs start together, and each needs 30 of the 100.
pub fn exactly_three_run_at_once(site: &Site, run: Runner<'_>) {
    let commands: Vec<_> = (0..8).map(|n| run(n, &site.dir(&format!("job-{n}")), 30)).collect();
    let launched: Vec<_> = commands.into_iter().map(|mut command| Job::launch(&mut command)).collect();
    let mut running = Vec::new();
    for mut job in launched {
        if job.is_admitted() { running.push(job) } else { drop(job.finish().exits(75)) }
    }
    assert_eq!(running.len(), 3);

    running[0].kill_wrapper();
    assert!(site.is_busy_for(30), "a job that outlives its wrapper keeps its room");
    signal("KILL", running[1].pid);
    eventually("a killed job's room is free", || !site.is_busy_for(30));
    assert!(site.is_busy_for(50));
    drop(running);
    eventually("all is released", || site.leases().is_empty());
}

/// A job has written 50 of its 60, and another needs 30.
pub fn written_bytes_are_not_charged_twice(site: &Site, run: Runner<'_>) {
    let (first, second) = (site.dir("first"), site.dir("second"));
    let mut job = Job::start(&mut run(0, &first, 60));
    job.write(&first.join("output"), 50);
    run(1, &second, 45).args(["--", "true"]).run().exits(75);
    run(1, &second, 30).args(["--", "true"]).run().ok();
    job.obey(&format!("rm {}/output", first.display()));
    job.finish().ok();
}

#[test]
#[ignore = "system test"]
fn one_user() {
    let site = Site::on_tmpfs();
    let run = |_, directory: &Path, units| site.headroom_in(&["run"], directory, units);
    exactly_three_run_at_once(&site, &run);
    written_bytes_are_not_charged_twice(&site, &run);
}

#[test]
#[ignore = "system test"]
fn two_users() {
    let site = Site::on_tmpfs();
    let run = |n: usize, directory: &Path, units| {
        // A private umask must not hide an entry from the other user.
        let mut command = site.scratch.command("sh");
        command.uid(USER + n as u32 % 2).gid(USER).args(["-c", r#"umask 077; exec "$0" "$@""#]);
        command.arg(site.scratch.public_headroom()).arg("run").args(site.needs(directory, units));
        command
    };
    exactly_three_run_at_once(&site, &run);
    written_bytes_are_not_charged_twice(&site, &run);

    let id = as_user(&site, USER, &["lease", "acquire"], &site.root, 60).run().ok().stdout;
    let release = |user| site.scratch.headroom_as(user).args(["lease", "release", id.trim()]).run();
    release(USER + 1).exits(3).says("another user's");
    site.scratch.headroom_as(USER + 1).args(["lease", "release", "lease"]).run().exits(3).says("another user's");
    release(USER).ok();
}

#[test]
#[ignore = "system test"]
fn only_what_the_job_provably_wrote_is_credited() {
    let site = Site::on_tmpfs();
    let own = site.dir("own");
    fs::write(own.join("earlier"), vec![1; 20 << 20]).unwrap();
    fs::write(site.root.join("cached"), vec![1; 10 << 20]).unwrap();
    let mut job = Job::start(&mut site.headroom_in(&["run"], &own, 50));
    job.obey("cd work/own; ln ../cached linked; truncate -s 40M sparse");
    assert!(site.is_busy_for(25), "neither earlier files, nor links, nor holes are the job's writing");
    job.write(Path::new("output"), 30);
    assert!(!site.is_busy_for(19) && site.is_busy_for(21));

    let mut neighbour = Job::start(&mut site.headroom_in(&["run"], &site.dir("own/inside"), 15));
    neighbour.write(&own.join("inside/left-behind"), 15);
    neighbour.finish().ok();
    assert!(site.is_busy_for(10), "another job's files are not credited, even after that job has ended");
    job.finish().ok();
    assert!(site.ledger_files().is_empty());
}

#[test]
#[ignore = "system test"]
fn a_large_directory_is_credited_once_it_has_been_measured() {
    let site = Site::on_tmpfs();
    let own = site.dir("own");
    (0..1000).for_each(|n| fs::write(own.join(n.to_string()), "").unwrap());
    let mut job = Job::start(&mut site.headroom_in(&["run"], &own, 60));
    eventually("the baseline is taken", || fs::read_to_string(&site.ledger_files()[0]).unwrap().contains("baseline"));
    job.write(&own.join("output"), 50);
    assert!(!site.is_busy_for(30));
}

#[test]
#[ignore = "system test"]
fn inodes_are_reserved_and_the_reserve_stays_free() {
    let site = Site::on_tmpfs();
    let inodes = |words: &[&str]| {
        let mut command = site.scratch.headroom();
        command.args(words).arg("--need-inodes").arg(need(&site.root, "1200"));
        command
    };
    let _job = Job::start(inodes(&["run"]).args(site.needs(&site.root, 50)));
    assert_eq!(inodes(&["check", "--json"]).run().exits(1).result()["cause"], "busy");
    let with_reserve =
        |size| site.scratch.headroom().args(["run", "--reserve=20M", "--need", &need(&site.root, size), "true"]).run();
    with_reserve("31M").exits(75);
    with_reserve("30M").ok();
}

#[test]
#[ignore = "system test"]
fn a_waiter_starts_when_files_are_deleted_and_meanwhile_blocks_nobody() {
    let site = Site::on_tmpfs();
    fs::write(site.root.join("junk"), vec![1; 70 << 20]).unwrap();
    let mut large = site.waiter(60);
    site.headroom(&["run", "--wait=10s"], 20).args(["--", "sleep", "0.2"]).run().ok();
    fs::remove_file(site.root.join("junk")).unwrap();
    assert!(large.is_admitted());
}

#[test]
#[ignore = "system test"]
fn reservations_cross_process_namespaces() {
    let site = Site::on_tmpfs();
    let mut container = site.scratch.command("unshare");
    let mut container = Job::start(container.args(["--pid", "--fork", "--mount-proc", "--kill-child", "env"]));
    let needs = site.needs(&site.root, 40).join(" ");
    container.obey(&format!("{HEADROOM} lease acquire --pid $$ {needs}"));
    container.obey(&format!(
        "mkfifo orphaned; {HEADROOM} run {needs} -- sh -c 'kill -KILL $PPID; echo >orphaned; exec sleep 600'"
    ));
    container.obey("cat orphaned >/dev/null");
    assert_eq!(site.leases().len(), 2);
    container.finish();
    eventually("both lapse with the container", || site.leases().is_empty());
}

#[test]
#[ignore = "system test"]
fn the_default_ledger_is_shared_and_needs_no_disk() {
    let site = Site::on_tmpfs();
    // In a namespace of its own, so that the machine's ledgers stay out of reach.
    let script = r#"mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && unset HEADROOM_LEASE_DIR
        as() { user=$1; shift; setpriv --reuid "$user" --regid "$user" --clear-groups "$0" "$@" >/dev/null; echo $?; }
        as 61000 lease acquire "$@"; as 61001 lease acquire "$@"; ls /dev/shm
        mkdir -m 1777 /run/headroom; as 61000 lease release lease; as 61001 lease acquire "$@"; ls /run/headroom | wc -l"#;
    let mut shell = site.scratch.command("unshare");
    shell.args(["--mount", "sh", "-c", script]).arg(site.scratch.public_headroom()).args(site.needs(&site.root, 60));
    assert_eq!(shell.run().stdout, "0\n75\nheadroom\n0\n0\n1\n");

    let full = Mount::tmpfs(&site.scratch, "full", "size=4k");
    fs::write(full.join("filler"), [1; 4096]).unwrap();
    let mut run = site.headroom(&["run"], 10);
    run.current_dir(full.path()).env("TMPDIR", full.path()).env("HOME", full.path()).args(["--", "true"]).run().ok();
    run.env("HEADROOM_LEASE_DIR", full.path()).run().exits(125).says("No space left");
}

#[test]
#[ignore = "system test"]
fn two_hundred_jobs_with_random_kills_never_fill_the_disk() {
    let site = Site::on_tmpfs();
    let stress = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/stress");
    let load =
        |gate| site.scratch.command(&stress).env("HEADROOM", HEADROOM).arg(gate).arg(site.dir(gate)).run().ok().json();
    let gated = load("headroom");
    assert_eq!([&gated["out_of_space"], &gated["gave_up"]], [0, 0], "{gated}");
    assert!(gated["completed"].as_u64() >= Some(150) && gated["killed"].as_u64() >= Some(10), "{gated}");
    assert!(site.leases().is_empty());
    site.headroom(&["run"], 1).args(["--", "true"]).run().ok();
    assert_eq!(site.ledger_files(), [] as [&Path; 0]);
    assert!(load("df")["out_of_space"].as_u64() > Some(0), "the load is too light to prove anything");
}

#[test]
#[ignore = "system test"]
fn a_job_that_names_a_directory_above_another_is_admitted_on_its_credit() {
    let site = Site::on_tmpfs();
    let own = site.dir("own");
    let mut job = Job::start(&mut site.headroom_in(&["run"], &own, 60));
    job.write(&own.join("output"), 50);
    site.headroom(&["run"], 45).args(["--", "true"]).run().exits(75);
    site.headroom(&["run"], 30).args(["--", "true"]).run().ok();
}

#[test]
#[ignore = "system test"]
fn a_clone_is_not_credited() {
    let site = Site::on_disk();
    let disk = crate::failures::btrfs(&site, "1G");
    site.scratch
        .command("sh")
        .args(["-c", "mkdir disk/own; head -c 200M /dev/zero >disk/cached; sync -f disk"])
        .run()
        .ok();
    let command = |word, directory: &Path, size| {
        let mut command = site.scratch.headroom();
        command.args([word, "--reserve=0", "--need", &need(directory, size)]);
        command
    };
    let mut job = Job::start(&mut command("run", &disk.join("own"), "400M"));
    assert_eq!(
        job.obey("for n in 1 2; do cp --reflink=always disk/cached disk/own/$n || echo failed; done; sync -f disk"),
        ""
    );
    command("check", disk.path(), "400M").run().exits(1).says("unreserved");
}

#[test]
#[ignore = "system test"]
fn a_job_whose_probe_hangs_holds_nobody_up() {
    let site = Site::on_tmpfs();
    let point = site.scratch.dir("hung");
    // A FUSE mount whose server never reads a request. It ends when the shell does.
    let mut server = Job::start(&mut site.scratch.command("env"));
    let mount = format!(
        "exec 5<>/dev/fuse; mount -i -t fuse -o fd=5,rootmode=40000,user_id=0,group_id=0 hung {}",
        point.display()
    );
    assert_eq!(server.obey(&format!("{mount} || echo failed")), "");
    let mut stuck = site.headroom(&["run", "--timeout=1s"], 60);
    let stuck = Job::launch(stuck.args(["--need", &need(&point, "1M")]));
    site.headroom(&["run"], 60).args(["--", "true"]).run().ok();
    let ran = stuck.finish();
    server.obey("exec 5>&-; umount --lazy --no-canonicalize hung");
    ran.exits(75);
    assert!(site.ledger_files().is_empty());
}

#[test]
#[ignore = "system test"]
fn jobs_and_leases_need_no_proc() {
    let site = Site::on_disk();
    let script = r#"mount -t tmpfs none /proc && "$0" run "$@" -- echo ran
        "$0" lease acquire --pid $$ "$@" >/dev/null; "$0" check "$@" >/dev/null; echo $?"#;
    let mut shell = site.scratch.command("unshare");
    assert_eq!(
        shell.args(["--mount", "sh", "-c", script, HEADROOM]).args(site.needs(&site.root, 60)).run().stdout,
        "ran\n1\n"
    );
    eventually("the lease ends with its shell", || site.leases().is_empty());
}

#[test]
#[ignore = "system test"]
fn no_job_starts_where_cleanup_is_removing_and_cleanup_spares_a_jobs_directory() {
    let site = Site::on_tmpfs();
    let target = site.dir("jobs/old");
    let inside = site.dir("jobs/old/inside");
    fs::write(target.join(".done"), "").unwrap();
    let (root, gate) = (site.root.display(), site.scratch.join("gate"));
    let tool = format!(r#"['sh', '-c', 'cat {} >/dev/null; rm -r "$0"', '{{target}}']"#, gate.display());
    let rules = format!(
        "path = '{root}/jobs'\nactive = ['.running']\ncompleted = ['.done']\nrecovery = 'none'\ncommand = {tool}"
    );
    site.scratch.write(
        "cleanup.toml",
        format!("[defaults.roles.workspace]\npath = '{root}'\n[defaults.cleanup.jobs]\n{rules}"),
    );
    let cleanup = |words: &[&str]| {
        let mut command = site.scratch.headroom();
        command.env("HEADROOM_CONFIG", site.scratch.join("cleanup.toml")).arg("cleanup").args(words);
        command
    };
    let job = Job::start(&mut site.headroom_in(&["run"], &inside, 1));
    cleanup(&["plan", "--json"]).run().says("reserved");
    job.finish().ok();

    let plan = cleanup(&["plan", "--json"]).run().ok().stdout;
    site.scratch.write("yes.json", cleanup(&["authorize", "--plan=-", "--yes"]).run_with(plan).ok().stdout);
    site.scratch.command("mkfifo").arg(&gate).run().ok();
    std::thread::scope(|scope| {
        let applied = scope.spawn(|| cleanup(&["apply", "--authorization=yes.json"]).run());
        let tool_is_running = fs::File::create(&gate).unwrap();
        let held = site.headroom_in(&["run"], &inside, 1).args(["--", "true"]).run();
        let beside = site.headroom(&["run"], 1).args(["--", "true"]).run();
        drop(tool_is_running);
        held.exits(75).says("cleanup is removing");
        beside.ok();
        applied.join().unwrap().ok();
    });
    assert!(!target.exists() && site.ledger_files().is_empty());
}

#[test]
#[ignore = "system test"]
fn a_job_needs_no_more_processes_than_itself_and_its_wrapper() {
    let site = Site::on_disk();
    let mut run = site.scratch.command("prlimit");
    run.uid(USER + 9).gid(USER).arg("--nproc=2").arg(site.scratch.public_headroom());
    run.args(["run", "--poll-seconds=1", "--", "sleep", "1.5"]).run().ok();
}

#[test]
#[ignore = "system test"]
fn a_nested_job_draws_only_on_what_the_outer_one_has_left() {
    let site = Site::on_tmpfs();
    let own = site.dir("own");
    let mut outer = Job::start(&mut site.headroom_in(&["run"], &own, 60));
    outer.write(&own.join("output"), 50);
    let inner = |units| format!("{HEADROOM} run {} -- true; echo $?", site.needs(&own, units).join(" "));
    // The second neighbour shares the directory, which ends the outer job's credit but not its use.
    for neighbour in [site.dir("other"), site.root.clone()] {
        let neighbour = Job::start(&mut site.headroom_in(&["run"], &neighbour, 35));
        assert_eq!([outer.obey(&inner(40)), outer.obey(&inner(9))], ["75", "0"]);
        neighbour.finish().ok();
    }
}

#[test]
#[ignore = "system test"]
fn a_file_that_is_moved_in_is_not_credited() {
    let site = Site::on_tmpfs();
    site.scratch
        .command("sh")
        .args(["-c", "head -c 30M /dev/zero >work/cached; touch -d yesterday work/cached"])
        .run()
        .ok();
    let own = site.dir("own");
    let mut job = Job::start(&mut site.headroom_in(&["run"], &own, 60));
    job.obey("mv work/cached work/own");
    job.write(&own.join("output"), 20);
    assert!(site.is_busy_for(11) && !site.is_busy_for(9));
}
