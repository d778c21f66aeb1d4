//! Receivers that misbehave, in both protocols. Each wraps the real one, so only its one fault can fail it.

use crate::support::{Run, Scratch, eventually};
use crate::{check, check_within, configure, fails, has_ended, script};

/// The key that configures each kind of worker, and what runs its honest receiver.
const KINDS: [(&str, &str); 2] = [("exec", "$H --exchange"), ("health_command", "$H \"$@\"")];

/// A worker with four roles, whose script has `RECEIVER` replaced by the honest one.
fn worker(key: &str, receiver: &str, body: &str) -> Scratch {
    let scratch = Scratch::new();
    let roles = ["aa", "bb", "cc"].map(|role| format!("roles.{role}.path = \"/\"\n")).concat();
    let argv = script(&scratch, &body.replace("RECEIVER", receiver));
    configure(&scratch, &format!("[workers.w]\nos = \"linux\"\n{key} = {argv}\n{roles}"));
    scratch
}

#[track_caller]
fn each_kind_is_malformed(body: &str, cause: &str) {
    for (key, receiver) in KINDS {
        let scratch = worker(key, receiver, body);
        fails(check(&scratch).args(["--worker", "w"]), "malformed", cause);
    }
}

#[test]
fn the_honest_receivers_proceed() {
    for (key, receiver) in KINDS {
        check(&worker(key, receiver, "RECEIVER | sed -u ''")).args(["--worker", "w"]).run().ok();
    }
}

#[test]
fn a_replayed_reply_is_refused() {
    for (key, receiver) in KINDS {
        let body = "if [ -s $S/reply ]; then cat $S/reply; cat >/dev/null; else \
                    RECEIVER | while IFS= read -r line || [ -n \"$line\" ]; do \
                    printf '%s\\n' \"$line\" >>$S/reply; printf '%s\\n' \"$line\"; done; fi";
        let scratch = worker(key, receiver, body);
        check(&scratch).args(["--worker", "w"]).run().ok();
        fails(check(&scratch).args(["--worker", "w"]), "malformed", "answers another request");
    }
}

#[test]
fn a_lie_about_the_system_is_refused() {
    each_kind_is_malformed("RECEIVER | sed -u '/hello/!s/\"linux\"/\"macos\"/'", "not what was asked for");
    let scratch = worker("exec", "$H --exchange", "RECEIVER | sed -u s/linux/macos/");
    fails(check(&scratch).args(["--worker", "w"]), "malformed", "says it runs macos");
}

#[test]
fn reordered_roles_are_refused() {
    let swap =
        r#"RECEIVER | sed -u 's/"role":"aa"/"role":"xx"/; s/"role":"bb"/"role":"aa"/; s/"role":"xx"/"role":"bb"/'"#;
    each_kind_is_malformed(swap, "not what was asked for");
}

#[test]
fn an_added_role_is_refused() {
    let add = r#"RECEIVER | sed -u 's/\("\(samples\|readings\)":\[\)\(.*\)\]}/\1\3,\3]}/'"#;
    let add_litai = r#"RECEIVER | sed -u 's/"samples":\[\(.*\)\],"schema"/"samples":[\1,\1],"schema"/'"#;
    for ((key, receiver), body) in KINDS.into_iter().zip([add, add_litai]) {
        fails(check(&worker(key, receiver, body)).args(["--worker", "w"]), "malformed", "not what was asked for");
    }
}

#[test]
fn duplicate_and_unknown_keys_are_refused() {
    each_kind_is_malformed(r#"RECEIVER | sed -u 's/"role":"aa"/&,&/'"#, "not what was asked for");
    each_kind_is_malformed(r#"RECEIVER | sed -u 's/"role":"aa"/&,"more":1/'"#, "not what was asked for");
}

#[test]
fn a_flood_of_stdout_is_cut_short() {
    each_kind_is_malformed("exec yes", "wrote too much");
    each_kind_is_malformed("exec cat /dev/zero", "wrote too much");
    for flood in ["yes", "cat /dev/zero"] {
        let scratch = worker("exec", "$H --exchange", &format!("RECEIVER </dev/null; exec {flood}"));
        fails(check(&scratch).args(["--worker", "w"]), "malformed", "wrote too much");
    }
}

#[test]
fn much_stderr_fails_only_a_health_command() {
    let body = "yes private-words | head -c 1000000 >&2; RECEIVER";
    let [exec, command] = KINDS.map(|(key, receiver)| worker(key, receiver, body));
    check(&exec).args(["--worker", "w"]).run().ok().omits("private-words");
    fails(check(&command).args(["--worker", "w"]), "malformed", "wrote too much").omits("private-words");
}

#[test]
fn a_receiver_that_never_finishes_times_out_and_is_killed() {
    for first in ["", "RECEIVER </dev/null 2>&-;", "exec >&-;"] {
        for (key, receiver) in KINDS {
            let scratch = worker(key, receiver, &format!("echo $$ >$S/pid; {first} exec sleep 600"));
            fails(check_within(&scratch, "1s").args(["--worker", "w"]), "timed-out", "in time");
            eventually("the receiver ends", || has_ended(&scratch, "pid"));
        }
    }
}

#[test]
fn an_endless_stream_of_stderr_times_out() {
    let scratch = worker("exec", "", "yes >&2; exit");
    fails(check_within(&scratch, "500ms").args(["--worker", "w"]), "timed-out", "in time");
}

#[test]
fn a_grandchild_holding_the_pipe_delays_nothing_and_is_killed() {
    for (key, receiver) in KINDS {
        let scratch = worker(key, receiver, "sleep 600 & echo $! >$S/pid; RECEIVER");
        check(&scratch).args(["--worker", "w"]).run().ok();
        eventually("the grandchild ends", || has_ended(&scratch, "pid"));
    }
    let scratch = worker("exec", "$H --exchange", "sleep 600 & RECEIVER </dev/null");
    fails(check(&scratch).args(["--worker", "w"]), "malformed", "cut off");
}

#[test]
fn a_cut_off_reply_is_no_measurement() {
    let body = "RECEIVER | while read -r line; do case $line in *' part '*) printf %s \"$line\"; kill $$; exit;; esac; \
                echo \"$line\"; done";
    fails(check(&worker("exec", "$H --exchange", body)).args(["--worker", "w"]), "malformed", "cut off");
}

#[test]
fn an_end_with_no_measurement_does_not_proceed() {
    let scratch = worker("exec", "$H --exchange", "RECEIVER | sed -u '/ part /d'");
    fails(check(&scratch).args(["--worker", "w"]), "malformed", "not what was asked for");
}

#[test]
fn a_worker_cannot_ask_for_uploads_without_end() {
    let body =
        "[ $1 = sh ] || exit 127; echo \"@headroom need $(uname -sm)\"; yes '@headroom send' | head -9; cat >/dev/null";
    fails(check(&worker("exec", "", body)).args(["--worker", "w"]), "malformed", "not what was asked for");
}

#[test]
fn a_sound_measurement_is_void_if_the_reply_then_breaks_the_protocol() {
    for edit in ["/ part /p", "s/ end .*/ end sha256:0/"] {
        let scratch = worker("exec", "$H --exchange", &format!("RECEIVER | sed -u '{edit}'"));
        let result = check(&scratch).args(["--worker", "w", "--pressure", "--json"]).run().result();
        assert_eq!(crate::status(&result), "malformed", "{edit}");
    }
    let scratch = worker("exec", "$H --exchange", "RECEIVER | sed -u '/ end /d'");
    fails(check_within(&scratch, "2s").args(["--worker", "w"]), "timed-out", "in time");
}

#[test]
fn storage_outlives_a_receiver_that_dies_while_sampling_pressure() {
    let scratch = worker("exec", "$H --exchange", "RECEIVER | { sed -u '/ part /q'; kill $$; }");
    let result = check(&scratch).args(["--worker", "w", "--pressure", "--json"]).run().result();
    assert_eq!(crate::status(&result), "measured");
    assert_eq!(result["pressure"]["findings"][0]["reason"], "probe-malformed");
}
