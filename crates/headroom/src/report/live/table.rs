//! Lays rows out in a terminal's width.

use anstyle::Style;

use crate::report::text::{BOLD, paint};

/// Plain text and its style.
pub type Cell = (String, Style);

const GAP: usize = 2;
/// Enough for a note such as "short in 28 min". A longer one is clipped.
const LEAST_LAST_COLUMN: usize = 16;

pub struct Column {
    pub heading: &'static str,
    pub right_aligned: bool,
    /// In a narrow terminal, the lowest goes first.
    pub importance: u8,
}

/// The heading and the rows. The last column takes whatever room the others leave.
pub fn lines<const N: usize>(columns: &[Column; N], rows: &[[Cell; N]], width: usize) -> Vec<String> {
    let widths: [usize; N] = std::array::from_fn(|index| {
        rows.iter().map(|row| row[index].0.chars().count()).fold(columns[index].heading.len(), usize::max)
    });
    let claim = |index: usize| if index == N - 1 { widths[index].min(LEAST_LAST_COLUMN) } else { widths[index] };
    let mut by_importance: Vec<_> = (0..N).filter(|&index| rows.iter().any(|row| !row[index].0.is_empty())).collect();
    by_importance.sort_by_key(|&index| std::cmp::Reverse(columns[index].importance));
    let (mut shown, mut left) = (Vec::new(), width + GAP);
    for index in by_importance {
        if claim(index) + GAP <= left || shown.is_empty() {
            left = left.saturating_sub(claim(index) + GAP);
            shown.push(index);
        }
    }
    shown.sort_unstable();
    let heading = columns.each_ref().map(|column| (column.heading.to_owned(), BOLD));
    let line = |row: &[Cell; N]| {
        let cell = |&index: &usize| {
            let ((text, style), width) = (&row[index], widths[index]);
            match columns[index].right_aligned {
                true => paint(*style, format_args!("{text:>width$}")),
                false if index == N - 1 => paint(*style, text),
                false => paint(*style, format_args!("{text:width$}")),
            }
        };
        // A row with no figures has room for its note at any width.
        let last_figure = row[..N - 1].iter().rposition(|(text, _)| !text.is_empty()).unwrap_or(0);
        let cells: Vec<_> = match row[last_figure + 1..].len() > N / 2 {
            true => shown.iter().filter(|&&index| index <= last_figure).chain(&[N - 1]).map(cell).collect(),
            false => shown.iter().map(cell).collect(),
        };
        cells.join(&" ".repeat(GAP))
    };
    std::iter::once(&heading).chain(rows).map(line).collect()
}
