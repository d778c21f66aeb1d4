//! The library's example, which this file must hold word for word.

use crate::pages::{Kind, blocks};

#[test]
#[allow(clippy::print_stderr, reason = "the example prints")]
fn the_example_compiles_and_measures() -> Result<(), worker_headroom::Refusal> {
    use worker_headroom::{Check, Decision};

    let answer = Check::new().need(".", 20 << 30).run()?;
    if answer.verdict.decision != Decision::Proceed {
        eprintln!("{}", answer.summary);
    }

    assert!(answer.summary.contains(" left of "), "{}", answer.summary);
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    for block in blocks(Kind::Library) {
        assert!(squeeze(include_str!("library.rs")).contains(&squeeze(&block)), "this file lacks:\n{block}");
    }
    Ok(())
}
