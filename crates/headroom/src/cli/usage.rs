//! Help and usage errors. clap's own exit status, 2, would read as "retry".

use clap::ValueEnum;
use clap::error::{ContextKind, ErrorKind};

use super::invocation::Invocation;
use super::output::Format;
use super::{Globals, REFUSED, report_refusal};
use crate::Refusal;
use crate::report::console;

/// Prints what clap found, and returns the exit status.
pub fn explain(error: &clap::Error, invocation: &Invocation<'_>) -> u8 {
    let words = &invocation.words;
    let formats = words.iter().filter_map(|word| word.strip_prefix("--format="));
    let mut formats = formats.chain(words.windows(2).filter(|pair| pair[0] == "--format").map(|pair| pair[1]));
    let format = formats.find_map(|word| Format::from_str(word, false).ok());
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => {
            let _ = console::out(&error.render().ansi().to_string());
            // To Nagios, 0 would mean that a check ran and passed.
            return if format == Some(Format::Nagios) { REFUSED } else { 0 };
        }
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => console::err(&error.render().ansi().to_string()),
        _ => {
            let json = words.contains(&"--json") || invocation.implies_json();
            match format {
                Some(monitor) if monitor.is_monitor() => {
                    monitor.report_refusal(&refusal(error), Globals { json, format, verbose: false })
                }
                _ => report_refusal(invocation.name(), &refusal(error), json || format == Some(Format::Json)),
            }
        }
    }
    invocation.refused_status()
}

/// clap's message would repeat the value, which may be a private path or endpoint.
fn refusal(error: &clap::Error) -> Refusal {
    let context = |kind| error.get(kind).map(ToString::to_string).filter(|text| !text.is_empty());
    let is_flag = |text: &String| text.starts_with('-') && text.chars().all(|c| c == '-' || c.is_ascii_alphanumeric());
    let argument =
        context(ContextKind::InvalidArg).filter(|text| error.kind() != ErrorKind::UnknownArgument || is_flag(text));
    let problem = match (error.kind(), std::error::Error::source(error), context(ContextKind::ValidValue)) {
        (_, Some(rule), _) => rule.to_string(),
        (_, _, Some(values)) => format!("must be one of {values}"),
        (ErrorKind::InvalidValue, ..) => "needs a value".to_owned(),
        (ErrorKind::MissingRequiredArgument, ..) => "is required".to_owned(),
        (ErrorKind::ArgumentConflict, ..) => match context(ContextKind::PriorArg) {
            Some(other) if Some(&other) != argument.as_ref() => format!("cannot be used with {other}"),
            _ => "may be given only once".to_owned(),
        },
        (kind, ..) => kind.to_string(),
    };
    let message = argument.map_or_else(|| problem.clone(), |argument| format!("{argument}: {problem}"));
    let suggestion = context(ContextKind::SuggestedArg).or_else(|| context(ContextKind::SuggestedSubcommand));
    Refusal::usage(message).then(match suggestion {
        Some(suggestion) => format!("Did you mean {suggestion}?"),
        None => "Add --help to see the flags and examples.".to_owned(),
    })
}
