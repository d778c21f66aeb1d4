//! The next step for a worker that only flags describe.

use crate::sshd::Sshd;
use crate::support::{Run, Scratch};

#[test]
#[ignore = "system test"]
fn it_asks_for_the_same_flags_and_with_them_reaches_the_worker() {
    let scratch = Scratch::new();
    let sshd = Sshd::start(&scratch);
    scratch.write("remote-home/work/only-there", "x");
    let flags = sshd.flags("builder@far.example.org");
    let mut check = scratch.headroom();
    check.args(["check", "--reserve=0", "--warn=100%", "--timeout=60s", "work"]).args(&flags);
    let report = check.run().ok().says("With the same worker flags, `headroom why work`").omits("builder@");

    let suggested = report.omits("ssh_config").stdout.split('`').nth(1).unwrap().to_owned();
    scratch.headroom().args(suggested.split(' ').skip(1)).args(&flags).run().ok().says("only-there");
}
