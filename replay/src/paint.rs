//! A screen as runs of styled text, which any surface can draw without parsing escapes.

use machine::vt100::{Cell, Color};
use machine::{COLUMNS, ROWS, Terminal};

/// Neighbouring cells of one style.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Their text. It has nothing that a terminal would act on.
    pub text: String,
    /// How many columns they fill.
    pub width: u16,
    /// The text's colour.
    pub foreground: Color,
    /// The colour behind it.
    pub background: Color,
    /// Whether it is bold.
    pub bold: bool,
    /// Whether the two colours are swapped.
    pub inverse: bool,
}

/// The screen's rows. A wide character has a span of its own, so that it can be given two columns.
pub fn paint(terminal: &Terminal) -> Vec<Vec<Span>> {
    (0..ROWS).map(|row| paint_row(terminal, row)).collect()
}

fn paint_row(terminal: &Terminal, row: u16) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    let mut is_last_span_wide = false;
    for cell in (0..COLUMNS).filter_map(|column| terminal.cells().cell(row, column)) {
        match spans.last_mut() {
            Some(last) if cell.is_wide_continuation() => last.width += 1,
            Some(last) if !is_last_span_wide && !cell.is_wide() && last.has_style_of(cell) => {
                last.text.push_str(inert_text(cell));
                last.width += 1;
            }
            _ => {
                is_last_span_wide = cell.is_wide();
                spans.push(Span::of(cell));
            }
        }
    }
    spans
}

/// A cell's text, up to any character that a terminal would act on.
fn inert_text(cell: &Cell) -> &str {
    if !cell.has_contents() {
        return " ";
    }
    let mut parts = cell.contents().split(machine::text::is_active);
    parts.next().unwrap_or_default()
}

impl Span {
    fn of(cell: &Cell) -> Self {
        Self {
            text: inert_text(cell).to_owned(),
            width: 1,
            foreground: cell.fgcolor(),
            background: cell.bgcolor(),
            bold: cell.bold(),
            inverse: cell.inverse(),
        }
    }

    fn has_style_of(&self, cell: &Cell) -> bool {
        self.foreground == cell.fgcolor()
            && self.background == cell.bgcolor()
            && self.bold == cell.bold()
            && self.inverse == cell.inverse()
    }
}
