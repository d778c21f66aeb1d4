//! Fits lines to a terminal, which would otherwise break them within a word.

use anstream::adapter::strip_str;

/// Fits styled text to a terminal's `width`. With no terminal it is left as it is.
pub fn wrap(text: String, width: Option<usize>) -> String {
    let Some(width) = width else { return text };
    text.split('\n').map(|line| wrap_line(line, width)).collect::<Vec<_>>().join("\n")
}

/// Cuts a styled line to `width` columns, ending it with `…` if anything is lost.
pub fn clip(line: &str, width: usize) -> String {
    let visible = anstream::adapter::strip_str(line).to_string();
    if visible.trim_end().chars().count() <= width {
        return line.to_owned();
    }
    let (mut left, mut in_style) = (width.saturating_sub(1), false);
    let mut clipped = String::new();
    for c in line.chars() {
        if in_style || c == '\x1b' {
            in_style = c != 'm';
            clipped.push(c);
        } else if left > 0 {
            left -= 1;
            clipped.push(c);
        }
    }
    clipped + "…"
}

fn wrap_line(line: &str, width: usize) -> String {
    let indent = hanging_indent(&strip_str(line).to_string(), width);
    let (mut wrapped, mut column) = (String::new(), 0);
    for piece in pieces(line) {
        let word = piece.trim_start_matches(' ');
        if column > indent && columns(word) > 0 && column + columns(piece) > width {
            // A word that is too long for the indent is better off without it.
            let indent = if indent + columns(word) > width { indent.min(2) } else { indent };
            wrapped.extend(["\n", &" ".repeat(indent), word]);
            column = indent + columns(word);
        } else {
            wrapped.push_str(piece);
            column += columns(piece);
        }
    }
    wrapped
}

/// A row of a table continues beneath its last column, if that leaves room. Prose is indented a little.
fn hanging_indent(plain: &str, width: usize) -> usize {
    let body = plain.trim();
    let margin = plain.len() - plain.trim_start().len();
    let last_column = body.rfind("  ").map(|gap| margin + body[..gap].chars().count() + 2);
    last_column.filter(|&column| column <= width / 2).unwrap_or(margin + 2)
}

/// Each word with the spaces before it. A `command` stays whole so that it can be pasted, as does a size.
fn pieces(line: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut in_command) = (Vec::new(), 0, false);
    for (at, c) in line.char_indices() {
        let rest = &line[at + c.len_utf8()..];
        let before_unit = || rest.get(1..3) == Some("iB") || rest.starts_with("B ");
        match c {
            '`' => in_command = !in_command && rest.contains('`'),
            ' ' if !in_command && !line[..at].ends_with(' ') && !before_unit() => {
                pieces.push(&line[start..at]);
                start = at;
            }
            _ => {}
        }
    }
    pieces.push(&line[start..]);
    pieces
}

fn columns(styled: &str) -> usize {
    strip_str(styled).map(|run| run.chars().count()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::text::{BOLD, paint};

    #[test]
    fn prose_and_rows_hang_and_commands_and_sizes_stay_whole() {
        for (text, width, expected) in [
            ("one two three four\n", 9, "one two\n  three\n  four\n"),
            ("HOLD  disk has 20 GiB left", 18, "HOLD  disk has\n      20 GiB left"),
            ("Run `headroom why x` now", 12, "Run\n  `headroom why x`\n  now"),
            ("  a   ██  fits", 14, "  a   ██  fits"),
        ] {
            assert_eq!(wrap(text.into(), Some(width)), expected);
            assert_eq!(wrap(text.into(), None), text);
        }
    }

    #[test]
    fn styles_take_no_room() {
        let line = paint(BOLD, "one two") + " three";
        assert_eq!(wrap(line.clone(), Some(13)), line);
    }
}
