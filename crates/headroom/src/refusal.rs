//! The error for bad flags, input or state. A failed probe is no refusal: it is an observation.

use std::fmt;

/// Why `headroom` would not do what was asked. It holds no path, endpoint or credential.
#[derive(Clone, PartialEq, Eq)]
pub struct Refusal {
    /// A stable code, such as `cli.usage`.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub next_step: Option<String>,
    /// What a transport program wrote to stderr. Only `--verbose` shows it.
    pub(crate) said: Vec<u8>,
}

impl Refusal {
    pub(crate) const INPUT_INVALID: &str = "worker.health_input_invalid";

    pub(crate) fn new(code: &'static str, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string(), next_step: None, said: Vec::new() }
    }

    /// Bad flags.
    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self::new("cli.usage", message)
    }

    /// A bad or changed configuration.
    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::new(Self::INPUT_INVALID, message)
    }

    #[must_use]
    pub(crate) fn then(mut self, next_step: impl Into<String>) -> Self {
        self.next_step = Some(next_step.into());
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        let stop = if self.message.ends_with('?') { "" } else { "." };
        self.next_step.iter().try_for_each(|step| write!(out, "{stop} {step}"))
    }
}

// Not derived, so that `unwrap` and `?` in `main` cannot print a child's stderr.
impl fmt::Debug for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {self}", self.code)
    }
}

impl std::error::Error for Refusal {}
