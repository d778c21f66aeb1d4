//! Totals agree with `du` and with the obvious walker, on generated trees.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::{Dice, PIPELINE};
use crate::site::Site;
use crate::support::Run;

/// Grows a random tree. Hard links may lead to any file made so far, in this tree or an earlier one.
fn grow(top: PathBuf, entries: u64, dice: &mut Dice, files: &mut Vec<PathBuf>) {
    let mut directories = vec![top];
    for n in 0..entries {
        // Half go in the top directory, so that it takes several batches to list.
        let parent = dice.below(2) * dice.below(directories.len() as u64);
        let path = directories[parent as usize].join(format!("entry-{n}"));
        match dice.below(12) {
            0 | 1 => {
                fs::create_dir(&path).unwrap();
                directories.push(path);
            }
            2 => symlink("x".repeat(1 + dice.below(300) as usize), path).unwrap(),
            3 => File::create(path).unwrap().set_len(dice.below(1 << 30)).unwrap(),
            4 if !files.is_empty() => fs::hard_link(&files[dice.below(files.len() as u64) as usize], path).unwrap(),
            _ => {
                fs::write(&path, vec![1; dice.below(6000) as usize]).unwrap();
                files.push(path);
            }
        }
    }
}

/// The entries of a tree, and the bytes of the inodes that have no name outside it.
fn naive(top: &Path) -> (u64, u64) {
    let (mut pending, mut entries, mut bytes, mut names) = (vec![top.to_owned()], 0, 0, HashMap::new());
    while let Some(path) = pending.pop() {
        let facts = path.symlink_metadata().unwrap();
        let seen = names.entry(facts.ino()).or_insert(0);
        (entries, *seen) = (entries + 1, *seen + 1);
        if facts.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
        if facts.is_dir() || *seen == facts.nlink() {
            bytes += facts.blocks() * 512;
        }
    }
    (entries, bytes)
}

#[test]
#[ignore = "system test"]
fn estimates_match_a_naive_walk_and_why_matches_du() {
    for (seed, site) in [(1, Site::on_tmpfs("size=64m")), (2, Site::on_ext4(&["-N", "20000"]))] {
        let (mut dice, mut files) = (Dice(seed), Vec::new());
        let sizes = [0, 1, 70, 900, 12_000];
        sizes.iter().for_each(|&size| grow(site.completed(size.to_string(), 1), size, &mut dice, &mut files));
        site.shell("sync -f work").run().ok();

        let plan = site.plan();
        let figures =
            |target: &serde_json::Value| (target["entries"].as_u64().unwrap(), target["bytes"].as_u64().unwrap());
        let mut planned: Vec<_> = plan["targets"].as_array().unwrap().iter().map(figures).collect();
        planned.sort_unstable();
        assert_eq!(planned, sizes.map(|size| naive(&site.jobs().join(size.to_string()))));

        let tree = site.headroom("why work/jobs --json").run().ok().result()["tree"].take();
        for (field, flag) in [("bytes", "-B1"), ("inodes", "--inodes")] {
            let du = site.shell(&format!("du -s {flag} work/jobs | cut -f1")).run().ok().stdout;
            assert_eq!(tree[field].to_string(), du.trim());
        }

        site.shell(PIPELINE).run().ok();
        assert!(site.left().is_empty());
    }
}
