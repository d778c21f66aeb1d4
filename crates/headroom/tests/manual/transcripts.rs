//! Runs each `console` block against a fresh 100 GiB ext4 at `/srv/ci`.

use std::path::Path;

use crate::blocks;
use crate::support::mounts::Mount;
use crate::support::{Run, Scratch};

/// The words alone: figures vary with the version of `mkfs`, and the padding with them.
fn words(text: &str) -> Vec<String> {
    text.replace(|c: char| c.is_ascii_digit() || ".█▒·".contains(c), "").split_whitespace().map(str::to_owned).collect()
}

#[test]
#[ignore = "system test"]
fn every_transcript_is_what_the_program_prints() {
    for block in blocks("console") {
        let scratch = Scratch::new();
        scratch.command("mkfs.ext4").args(["-q", "-E", "lazy_journal_init=1", "disk", "100G"]).run().ok();
        let _private = Mount::new(Path::new("/srv"), &["-t", "tmpfs", "tmpfs"]);
        let _disk =
            Mount::new(&scratch.dir("/srv/ci"), &["-o", "loop,noinit_itable", scratch.join("disk").to_str().unwrap()]);
        scratch.dir("/srv/ci/cache");
        let path = format!("{}:/usr/bin:/bin", scratch.public_headroom().parent().unwrap().display());
        for step in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed =
                scratch.command("sh").env("PATH", &path).args(["-c", &format!("exec 2>&1; {command}")]).run().stdout;
            assert_eq!(words(&printed), words(shown), "{command}\n{printed}");
        }
    }
}
