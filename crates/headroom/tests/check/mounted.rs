use crate::support::mounts::Mount;
use crate::support::{Run, Scratch, need};

#[test]
#[ignore = "system test"]
fn demand_is_weighed_against_a_real_100_mib_tmpfs() {
    let scratch = Scratch::new();
    let disk = Mount::tmpfs(&scratch, "disk", "size=100m");
    let check = |needs: &[String]| {
        scratch.headroom().args(["check", "--reserve", "0"]).args(needs.iter().flat_map(|need| ["--need", need])).run()
    };
    check(&[need(disk.path(), "90MiB")]).ok();
    check(&[need(disk.path(), "100MiB")]).ok();
    check(&[need(disk.path(), "110MiB")]).exits(1).says("10 MiB short").says("It can never fit");
    check(&[need(scratch.dir("disk/a"), "60MiB"), need(scratch.dir("disk/b"), "60MiB")]).exits(1).says("20 MiB short");
}

#[test]
#[ignore = "system test"]
fn a_limit_with_nothing_left_holds_with_no_need() {
    let scratch = Scratch::new();
    let (bytes, inodes) =
        (Mount::tmpfs(&scratch, "bytes", "size=1m"), Mount::tmpfs(&scratch, "inodes", "size=1m,nr_inodes=2"));
    scratch.write("bytes/full", vec![0; 1 << 20]);
    scratch.write("inodes/last", "");
    for (mount, words) in [(bytes, "disk: 0 B left of 1 MiB"), (inodes, "disk inodes: 0 left of 2")] {
        scratch.headroom().args(["check", "--reserve", "0"]).arg(mount.path()).run().exits(1).says(words);
    }
}
