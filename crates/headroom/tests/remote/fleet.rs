//! Many workers at once.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{HEADROOM, Run, Scratch};
use crate::{check, check_within, configure, script, status};

fn group(scratch: &Scratch, names: &str, body: &str) -> String {
    format!("[workers.\"{names}\"]\nexec = {}\n", script(scratch, body))
}

#[test]
fn the_table_puts_the_worst_first() {
    let scratch = Scratch::new();
    let full = group(&scratch, "z-full", "exec $H --exchange") + "roles.workspace.need = \"1000T\"\n";
    configure(
        &scratch,
        &(group(&scratch, "a-[9-10]", "exec $H --exchange") + &group(&scratch, "m-[1-5]", "exit 1") + &full),
    );
    let ran = check(&scratch).arg("--all").run().exits(1).says("8 workers: 1 hold, 5 retry, 2 proceed");
    let ran = ran.says("m-1, m-2, m-3 and 2 more: ").omits("\x1b");
    let rows = ran.stdout.lines().skip_while(|line| !line.starts_with("WORKER")).skip(1).take(8);
    let names: Vec<_> = rows.map(|row| row.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["z-full", "m-1", "m-2", "m-3", "m-4", "m-5", "a-9", "a-10"]);
}

#[test]
fn results_arrive_before_the_slowest_worker_answers() {
    let scratch = Scratch::new();
    let slow = group(&scratch, "a-slow", "until [ -e $S/go ]; do sleep .05; done; exec $H --exchange");
    configure(&scratch, &(slow + &group(&scratch, "b-quick", "exec $H --exchange")));
    let mut sweep = check(&scratch).args(["--all", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(sweep.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("b-quick"));
    scratch.write("go", "");
    assert!(lines.next().unwrap().unwrap().contains("a-slow"));
    assert!(sweep.wait().unwrap().success());
}

#[test]
fn parallel_is_reached_and_never_passed() {
    let scratch = Scratch::new();
    scratch.dir("busy");
    let body = "touch $S/busy/{worker}; echo >>$S/starts; until [ $(wc -l <$S/starts) -ge 3 ]; do sleep .02; done; \
                ls $S/busy | wc -l >>$S/counts; sleep .1; rm $S/busy/{worker}; exec $H --exchange";
    configure(&scratch, &group(&scratch, "w-[1-9]", body));
    check(&scratch).args(["--all", "--parallel=3"]).run().ok();
    assert_eq!(fs::read_to_string(scratch.join("counts")).unwrap().lines().max(), Some("3"));
}

#[test]
fn leases_are_asked_for_at_once_and_listed_in_order() {
    let scratch = Scratch::new();
    // Each waits until the next has answered, so none answers unless all run, and the last answers first.
    let worker = |n: u8| {
        let wait = format!("until [ -e $S/answered-{} ]; do sleep .02; done", n + 1);
        let answer = format!("$H --exchange | {{ dd bs=1 count=1 2>/dev/null; touch $S/answered-{n}; cat; }}");
        group(&scratch, &format!("w-{n}"), &format!("{wait}; {answer}"))
    };
    configure(&scratch, &[1, 2, 3].map(worker).concat());
    scratch.write("answered-4", "");
    let mut list = scratch.headroom();
    let text = list.args(["lease", "list", "--all", "--timeout=60s"]).run().ok().stdout;
    assert_eq!(text.lines().filter(|line| line.starts_with("w-")).collect::<Vec<_>>(), ["w-1:", "w-2:", "w-3:"]);
}

#[test]
fn a_deadline_starts_with_its_workers_turn() {
    let scratch = Scratch::new();
    configure(
        &scratch,
        &(group(&scratch, "a-dead", "exec sleep 600") + &group(&scratch, "b-live", "exec $H --exchange")),
    );
    let results = check_within(&scratch, "5s").args(["--all", "--parallel=1", "--json"]).run().exits(2).json_lines();
    assert_eq!(results.iter().map(|line| status(&line["result"])).collect::<Vec<_>>(), ["timed-out", "measured"]);
}

#[test]
fn every_worker_is_measured_inside_a_small_descriptor_limit() {
    let scratch = Scratch::new();
    configure(&scratch, &group(&scratch, "w-[1-60]", "exec $H --exchange"));
    let flags = ["--all", "--parallel=60", "--timeout=60s", "--reserve=0", "--warn=0", "--json"];
    let limited = || {
        let mut command = scratch.command("sh");
        command.args(["-c", "ulimit -n 80; exec \"$@\"", "sh", HEADROOM]);
        command
    };
    assert_eq!(limited().arg("check").args(flags).run().ok().json_lines().len(), 60);
    limited().args(["watch", "--count=2", "--interval=100ms"]).args(flags).run().ok().omits("probe-unavailable");
}

#[test]
#[ignore = "system test"]
fn a_terminal_shows_progress() {
    let scratch = Scratch::new();
    configure(&scratch, &group(&scratch, "w-[1-3]", "exec $H --exchange"));
    let line = format!("{HEADROOM} check --all --reserve=0 --timeout=60s");
    scratch.terminal(&line).env("TERM", "xterm").run().ok().says("0/3 workers");
}
