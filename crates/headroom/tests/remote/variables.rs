//! The cap on the variables that `env` maps.

use crate::support::{Run, Scratch};
use crate::{check, configure, fails, script};

#[test]
fn sixteen_kib_in_all_arrive_and_one_byte_more_launches_nothing() {
    for route in ["exec", "health_command"] {
        let scratch = Scratch::new();
        let argv = script(&scratch, r#"printf %s "$A$B" >"$S/seen"; [ "$1" != headroom ] || shift; exec "$H" "$@""#);
        let roles = ["cache", "output", "temp"].map(|role| format!("roles.{role}.path = {:?}\n", scratch.path()));
        let worker = format!("[workers.w]\n{route} = {argv}\nos = 'linux'\nenv = ['A', 'B=SOURCE']\n");
        configure(&scratch, &(worker + &roles.concat()));
        // Each counts as `NAME=VALUE` and a terminator.
        let half = "s".repeat((8 << 10) - "A=\0".len());
        let mut command = check(&scratch);
        command.arg("--worker=w").env("A", &half).env("SOURCE", &half).run().ok();
        assert_eq!(std::fs::read_to_string(scratch.join("seen")).unwrap(), half.repeat(2));

        std::fs::remove_file(scratch.join("seen")).unwrap();
        fails(command.env("SOURCE", half + "s"), "malformed", "exceed 16 KiB").omits("ssss");
        assert!(!scratch.join("seen").exists(), "{route}");
    }
}
