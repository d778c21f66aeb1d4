//! Each format's text and exit status.

use std::fs;

use crate::support::{Run, Scratch};
use crate::{CLOSE, FITS, SICK, TOO_LARGE, UNKNOWN, check};

const BAD_CONFIG: &[&str] = &["--config", "absent.toml"];

#[test]
fn nagios_has_its_own_statuses() {
    let scratch = Scratch::new();
    for (flags, status, word) in [
        (FITS, 0, "OK"),
        (CLOSE, 1, "WARNING"),
        (TOO_LARGE, 2, "CRITICAL"),
        (SICK, 2, "CRITICAL"),
        (UNKNOWN, 3, "UNKNOWN"),
        (BAD_CONFIG, 3, "UNKNOWN"),
        (&["--reserve", "lots"], 3, "UNKNOWN"),
    ] {
        let line = check(&scratch, "nagios", flags).run().exits(status).stdout;
        assert!(line.starts_with(&format!("HEADROOM {word} - ")), "{flags:?}: {line}");
        assert!(line.lines().count() == 1 && line.matches('|').count() <= 1, "{line}");
    }
    check(&scratch, "nagios", UNKNOWN).run().says("'path-1:bytes'=U").omits("=0");
    check(&scratch, "nagios", &[".", "--reserve", "1K", "--warn", "2K"]).run().says("B;3072:;1024:;0;");
}

#[test]
fn a_nagios_fleet_has_the_worst_state_and_names_who_has_it() {
    let scratch = Scratch::new();
    let role = |path: &str, need| format!("roles.workspace = {{ path = {:?}, need = {need:?} }}", scratch.join(path));
    let workers = [role("home", "0"), role("absent", "0"), role("home", "900P")];
    scratch.write(
        "fleet.toml",
        format!("[workers.a]\n{}\n[workers.b]\n{}\n[workers.c]\n{}", workers[0], workers[1], workers[2]),
    );
    let flags = ["--all", "--config", "fleet.toml", "--reserve", "0", "--warn", "0"];
    let ran = check(&scratch, "nagios", &flags).run().exits(2).says("\nCRITICAL c: ").says("\nUNKNOWN b: ");
    assert!(
        ran.stdout.starts_with("HEADROOM CRITICAL - 1 critical, 1 unknown, 1 ok | 'a:workspace:bytes'="),
        "{ran:?}"
    );
    assert!(check(&scratch, "npd", &flags).run().exits(1).stdout.starts_with("c: "));
}

#[test]
fn npd_gets_one_on_any_hold_and_a_short_message() {
    let scratch = Scratch::new();
    let long = format!("./{}", "é".repeat(70));
    for (flags, status) in [(FITS, 0), (CLOSE, 0), (TOO_LARGE, 1), (SICK, 1), (&[&long], 2), (BAD_CONFIG, 3)] {
        let message = check(&scratch, "npd", flags).run().exits(status).omits("\u{fffd}").stdout;
        assert!((2..=80).contains(&message.len()) && message.lines().count() == 1, "{message}");
    }
}

#[test]
fn metrics_carry_the_decision_and_no_figure_for_an_unknown() {
    let scratch = Scratch::new();
    let held =
        check(&scratch, "prometheus", TOO_LARGE).run().ok().says(r#"decision="hold"} 1"#).says(r#"cause="job"} 1"#);
    assert!(held.stdout.lines().all(|line| line.starts_with("# ") || line.starts_with("headroom_")));
    held.says("headroom_limit_available_bytes{");
    check(&scratch, "prometheus", CLOSE).run().ok().says(r#"health="warning"} 1"#);
    check(&scratch, "prometheus", UNKNOWN)
        .run()
        .ok()
        .says(r#"cause="unknown"} 1"#)
        .omits("headroom_limit")
        .omits("absent");
}

#[test]
fn output_replaces_the_file_and_leaves_nothing_else() {
    let scratch = Scratch::new();
    let file = scratch.write("metrics/headroom.prom", "old");
    for command in [&["check"][..], &["watch", "--count", "2", "--interval", "0"]] {
        scratch.headroom().args(command).args(SICK).arg("--output").arg(&file).run().ok().omits("# TYPE");
        assert!(fs::read_to_string(&file).unwrap().contains(r#"cause="worker"} 1"#));
        assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
        fs::remove_file(&file).unwrap();
    }
    check(&scratch, "json", SICK).args(["--output", "result"]).run().exits(1);
    assert!(fs::read_to_string(scratch.join("result")).unwrap().starts_with('{'));
}

#[test]
fn output_that_cannot_be_written_is_a_refusal() {
    let scratch = Scratch::new();
    check(&scratch, "prometheus", FITS).args(["--output", "absent/x.prom"]).run().exits(3).says("does not exist");
    check(&scratch, "prometheus", FITS).args(["--output", "home"]).run().exits(3).says("not a regular file");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    check(&scratch, "prometheus", SICK).stdout(writer).run().exits(3);
}

#[test]
fn the_slurm_hook_takes_exactly_one_node() {
    let scratch = Scratch::new();
    let hook = || {
        let mut hook = scratch.headroom();
        hook.args(["hook", "slurm", "--scontrol", "./absent", "--state"]).arg(scratch.join("count")).args(SICK);
        hook
    };
    hook().env_remove("SLURMD_NODENAME").run().exits(3).says("--node");
    for name in ["ALL", "n[1-9]", "a,b", "", "-x", "../x"] {
        hook().env("SLURMD_NODENAME", name).run().exits(3).says("one node");
    }
    hook().args(["--node", "n1"]).run().exits(3).says("--scontrol");
}
