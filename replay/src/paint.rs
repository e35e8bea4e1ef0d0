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

/// The screen's rows. A wide character has a span of its own, so that it can be given its two columns.
pub fn paint(terminal: &Terminal) -> Vec<Vec<Span>> {
    let row = |row| {
        let mut spans: Vec<Span> = Vec::new();
        let mut after_wide = false;
        for cell in (0..COLUMNS).filter_map(|column| terminal.cells().cell(row, column)) {
            let text = if cell.has_contents() {
                cell.contents()
            } else {
                " "
            };
            let text = text
                .split(machine::text::is_active)
                .next()
                .unwrap_or_default();
            match spans.last_mut() {
                Some(last) if cell.is_wide_continuation() => last.width += 1,
                Some(last) if !after_wide && !cell.is_wide() && last.goes_on_in(cell) => {
                    last.text.push_str(text);
                    last.width += 1;
                }
                _ => {
                    after_wide = cell.is_wide();
                    let (foreground, background) = (cell.fgcolor(), cell.bgcolor());
                    spans.push(Span {
                        text: text.to_owned(),
                        width: 1,
                        foreground,
                        background,
                        bold: cell.bold(),
                        inverse: cell.inverse(),
                    });
                }
            }
        }
        spans
    };
    (0..ROWS).map(row).collect()
}

impl Span {
    fn goes_on_in(&self, cell: &Cell) -> bool {
        (self.foreground, self.background, self.bold, self.inverse)
            == (cell.fgcolor(), cell.bgcolor(), cell.bold(), cell.inverse())
    }
}
