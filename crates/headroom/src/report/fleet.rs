//! A sweep for a person: a line as each result arrives, a progress bar, and a closing table.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::{self, IsTerminal};

use indicatif::{ProgressBar, ProgressStyle};
use worker_headroom_core::config::Worker;
use worker_headroom_core::{Decision, Health};

use super::text::{self, BOLD, DIM, paint};
use crate::ops::check::Checked;

const BAR_CELLS: usize = 10;
/// How many workers are named beside one next step.
const NAMED: usize = 3;

/// Counts finished workers on stderr, if that is a terminal. It leaves nothing behind.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(workers: usize) -> Self {
        if !io::stderr().is_terminal() {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} workers").unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(workers as u64).with_style(style);
        bar.tick();
        Self(bar)
    }

    /// Counts one worker. The bar stands aside while `print` writes.
    pub fn advance<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.inc(1);
        self.0.suspend(print)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// What is kept of one worker's result.
struct Row {
    worker: String,
    decision: Decision,
    health: Health,
    /// The share of the binding limit that is free, in millionths.
    free: u128,
    bar: Option<String>,
    summary: String,
    next_step: Option<String>,
}

/// The results so far.
#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    /// Keeps one result, and returns the line that announces it.
    pub fn add(&mut self, worker: &Worker, checked: &Checked) -> String {
        let verdict = &checked.verdict;
        let sized = verdict.binding().and_then(|budget| Some((budget, budget.size?)));
        let row = Row {
            worker: worker.id.to_string(),
            decision: verdict.decision,
            health: verdict.health(),
            free: sized.map_or(0, |(budget, size)| u128::from(budget.available) * 1_000_000 / u128::from(size.max(1))),
            bar: sized.map(|(budget, size)| text::bar(size.saturating_sub(budget.available), budget.demand, size, BAR_CELLS)),
            summary: text::summary(worker, checked),
            next_step: text::next_step(worker, checked),
        };
        let (word, style) = text::decision_word(row.decision);
        let line = format!("{}: {}\n", row.worker, paint(style, word.to_lowercase()));
        self.0.push(row);
        line
    }

    /// Every worker with the worst first, then each distinct next step, then the totals.
    pub fn close(mut self) -> String {
        self.0.sort_by(|a, b| a.rank().cmp(&b.rank()));
        let width = self.0.iter().map(|row| row.worker.len()).max().unwrap_or(0).max("WORKER".len());
        let mut out = format!("\n{}\n", paint(BOLD, format!("{:width$}  DECISION  {:BAR_CELLS$}  WHY", "WORKER", "USED")));
        for row in &self.0 {
            let (word, style) = text::decision_word(row.decision);
            let bar = paint(text::health_style(row.health), format!("{:BAR_CELLS$}", row.bar.as_deref().unwrap_or("")));
            let _ = writeln!(out, "{:width$}  {}  {bar}  {}", row.worker, paint(style, format!("{word:8}")), row.summary);
        }
        format!("{out}\n{}{}\n", self.next_steps(), self.totals())
    }

    fn next_steps(&self) -> String {
        let mut steps: Vec<(&str, Vec<&str>)> = Vec::new();
        let mut places = BTreeMap::new();
        for (step, worker) in self.0.iter().filter_map(|row| Some((row.next_step.as_deref()?, row.worker.as_str()))) {
            let place = *places.entry(step).or_insert_with(|| {
                steps.push((step, Vec::new()));
                steps.len() - 1
            });
            steps[place].1.push(worker);
        }
        let line = |(step, workers): &(&str, Vec<&str>)| {
            let (named, rest) = workers.split_at(workers.len().min(NAMED));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            format!("{} {step}\n", paint(DIM, format!("{}{more}:", named.join(", "))))
        };
        steps.iter().map(line).collect()
    }

    fn totals(&self) -> String {
        let counts = Decision::ALL.iter().rev().filter_map(|&decision| {
            let count = self.0.iter().filter(|row| row.decision == decision).count();
            let (word, style) = text::decision_word(decision);
            (count > 0).then(|| paint(style, format!("{count} {}", word.to_lowercase())))
        });
        let noun = if self.0.len() == 1 { "worker" } else { "workers" };
        format!("{} {noun}: {}", self.0.len(), counts.collect::<Vec<_>>().join(", "))
    }
}

impl Row {
    // Shorter names first, so that build-2 comes before build-10.
    fn rank(&self) -> impl Ord + '_ {
        (Reverse((self.decision, self.health)), self.free / 10_000, self.worker.len(), &self.worker)
    }
}
