//! While apply runs, directories become links, leave their targets, and jobs start. No canary may be lost.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use super::Dice;
use crate::site::Site;
use crate::support::Run;

const ROUNDS: u64 = 30;
const TARGETS: usize = 100;
const BRANCHES: [&str; 3] = ["a", "b", "c"];

/// Fills a target, or the outside directory that links will lead to, with the same names.
fn fill(top: &Path) -> Vec<PathBuf> {
    BRANCHES.iter().for_each(|branch| fs::create_dir_all(top.join(branch).join("inner")).unwrap());
    let files =
        BRANCHES.iter().flat_map(|branch| ["1", "2", "inner/1", "inner/2"].map(|name| top.join(branch).join(name)));
    let files: Vec<_> = files.chain([top.join(".done")]).collect();
    files.iter().for_each(|file| fs::write(file, "").unwrap());
    files
}

struct Meddler<'a> {
    site: &'a Site,
    dice: Dice,
    canaries: Vec<PathBuf>,
    /// Each `headroom run`, and the canary that it writes if it is admitted.
    jobs: Vec<(Child, PathBuf)>,
}

impl Meddler<'_> {
    /// Any step may fail because the removal got there first. A canary counts once it has been written.
    fn meddle(&mut self, target: &Path) {
        let outside = self.site.work().join("outside");
        let aside = self.site.work().join("aside").join(target.file_name().unwrap());
        let branch = target.join(BRANCHES[self.dice.below(3) as usize]);
        match self.dice.below(100) {
            0..25 => {
                if fs::rename(&branch, target.join("renamed")).is_ok() {
                    let _ = symlink(outside.join("a"), branch);
                }
            }
            25..45 => {
                if fs::rename(&branch, &aside).is_ok() {
                    self.hatch([aside.join("inner"), aside]);
                    let _ = symlink(outside.join("a"), branch);
                }
            }
            45..60 => {
                if fs::rename(target, &aside).is_ok() {
                    self.hatch(BRANCHES.map(|branch| aside.join(branch)));
                    let _ = symlink(outside, target);
                }
            }
            _ => {
                if fs::write(target.join(".running"), "").is_ok() {
                    self.hatch(BRANCHES.map(|branch| target.join(branch).join("inner")));
                    self.hatch([target.into()]);
                }
            }
        }
    }

    fn hatch(&mut self, directories: impl IntoIterator<Item = PathBuf>) {
        let canaries = directories.into_iter().map(|directory| directory.join("canary"));
        self.canaries.extend(canaries.filter(|canary| fs::write(canary, "").is_ok()));
    }

    /// A job that sets no marker, and relies on its reservation alone.
    fn start_job(&mut self, target: &Path) {
        let canary = target.join("job-canary");
        let mut run = self.site.headroom(&format!("run --need {}=1K -- touch {}", target.display(), canary.display()));
        self.jobs.push((run.stderr(Stdio::null()).spawn().unwrap(), canary));
    }

    /// Waits until the removal of `target` has begun, or a little less.
    fn lie_in_wait(&mut self, target: &Path) {
        let until = Instant::now() + Duration::from_micros(self.dice.below(3000));
        let first_files = BRANCHES.map(|branch| target.join(branch).join("1"));
        while Instant::now() < until && first_files.iter().all(|file| file.exists()) {}
    }
}

#[test]
#[ignore = "system test"]
fn no_canary_is_ever_lost() {
    let (mut fates, mut jobs_run) = (BTreeMap::<String, usize>::new(), 0);
    for round in 1..=ROUNDS {
        let site = Site::on_tmpfs("size=16m");
        site.scratch.dir("work/aside");
        (0..TARGETS).for_each(|n| drop(fill(&site.jobs().join(n.to_string()))));
        let canaries = fill(&site.work().join("outside"));
        let mut meddler = Meddler { site: &site, dice: Dice(round * 7919), canaries, jobs: Vec::new() };

        // Targets are taken in the order of their ids.
        let plan = site.headroom("cleanup plan --show-names").run().ok().stdout;
        let rows = plan.lines().filter_map(|line| line.split_once("  jobs/"));
        let order: BTreeMap<_, _> =
            rows.map(|(rest, name)| (rest.rsplit(' ').next(), site.jobs().join(name))).collect();
        let order: Vec<_> = order.into_values().collect();
        assert_eq!(order.len(), TARGETS);

        site.scratch.write("approval.json", site.authorize().to_string());
        let mut apply =
            site.headroom("cleanup apply --authorization approval.json").stdout(Stdio::piped()).spawn().unwrap();
        let receipts = BufReader::new(apply.stdout.take().unwrap()).lines().map(Result::unwrap);
        // Every tenth target is left to a job. The others are each meddled with once, as near their turn as can be.
        let mut next = 1;
        for (done, receipt) in receipts.enumerate() {
            *fates.entry(receipt[..14].trim().into()).or_default() += usize::from(done < TARGETS);
            next = next.max(done + 1);
            while order.get(next).is_some_and(|target| !target.exists()) {
                next += 1;
            }
            match order.get(next).filter(|_| next % 10 != 0) {
                Some(target) => {
                    meddler.lie_in_wait(target);
                    meddler.meddle(target);
                }
                None => order.get(next + 10).into_iter().for_each(|target| meddler.start_job(target)),
            }
            next += 1;
        }
        assert!(matches!(apply.wait().unwrap().code(), Some(0 | 1)));

        let admitted =
            meddler.jobs.into_iter().filter_map(|(mut job, canary)| job.wait().unwrap().success().then_some(canary));
        let admitted: Vec<_> = admitted.collect();
        jobs_run += admitted.len();
        let lost: Vec<_> = meddler.canaries.into_iter().chain(admitted).filter(|canary| !canary.exists()).collect();
        assert!(lost.is_empty(), "round {round} lost {lost:?}");
    }
    assert!(jobs_run > 0, "no job was admitted");
    fates.retain(|_, count| *count > 0);
    assert_eq!(fates.values().sum::<usize>(), ROUNDS as usize * TARGETS);
    assert_eq!(fates.keys().collect::<Vec<_>>(), ["partly removed", "removed", "spared"], "no race was met: {fates:?}");
}
