//! Draws a masked copy of a screen. Nothing of the original output is passed on, only what its
//! cells came to.

use std::fmt;

use machine::mask::{Mask, Stage};
use machine::screen::FreezeKey;
use machine::vt100::{self, Color};
use machine::{COLUMNS, Keyframe, ROWS, Terminal};

/// Stands for a character with marks on it, which is never kept.
const COMPOSED: char = 'ÿ';
/// What one masked letter becomes, to show the freeze watchdog a change that the mask would hide.
const CHANGED_LETTER: char = 'y';
/// How many stretches of background a row keeps.
const MOST_BACKGROUNDS: usize = 7;

#[derive(Clone, Copy, Default, PartialEq)]
struct Style {
    foreground: Color,
    background: Color,
    bold: bool,
    inverse: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    /// There is none in the right half of a wide character.
    shown: Option<char>,
    style: Style,
}

const BLANK: Cell = Cell {
    shown: Some(' '),
    style: Style {
        foreground: Color::Default,
        background: Color::Default,
        bold: false,
        inverse: false,
    },
};

/// What the twin's terminal shows.
pub(super) struct MaskedScreen {
    cells: Vec<Cell>,
    is_alternate: bool,
    is_mid_frame: bool,
    /// The original's count of draws, when the copy last followed it.
    draws: u64,
    /// The original's characters then.
    original: Vec<char>,
    /// How both screens looked to the watchdog at the original's last progress.
    keys: Option<FreezeKeys>,
    /// The place of the [`CHANGED_LETTER`] among the characters.
    changed: Option<usize>,
}

#[derive(Clone, Copy)]
struct FreezeKeys {
    original: FreezeKey,
    copy: FreezeKey,
}

impl Default for MaskedScreen {
    fn default() -> Self {
        Self {
            cells: vec![BLANK; usize::from(ROWS * COLUMNS)],
            is_alternate: false,
            is_mid_frame: false,
            draws: 0,
            original: Vec::new(),
            keys: None,
            changed: None,
        }
    }
}

impl MaskedScreen {
    /// The output that brings the copy up to `terminal`. It draws, and leaves a frame open,
    /// whenever the original has.
    pub(super) fn follow(
        &mut self,
        terminal: &Terminal,
        mask: &mut Mask,
        stage: &mut Stage,
    ) -> String {
        let was_mid_frame = std::mem::replace(&mut self.is_mid_frame, terminal.is_mid_frame());
        if self.draws == terminal.draws() {
            return Terminal::frame(None, self.is_mid_frame && !was_mid_frame);
        }
        self.draws = terminal.draws();

        let mut output = String::new();
        if self.is_alternate != terminal.cells().alternate_screen() {
            self.is_alternate = !self.is_alternate;
            output += if self.is_alternate {
                "\x1b[?1049h\x1b[m\x1b[2J"
            } else {
                "\x1b[?1049l\x1b[m\x1b[2J"
            };
            self.cells.fill(BLANK);
        }
        let cells = self.masked(terminal.cells(), mask, stage);
        output += &changes(&self.cells, &cells);
        self.cells = cells;
        Terminal::frame(Some(&output), self.is_mid_frame)
    }

    pub(super) fn keyframe(&self) -> Keyframe {
        let switch = if self.is_alternate { "\x1b[?1049h" } else { "" };
        let cells = switch.to_owned() + &changes(&Self::default().cells, &self.cells);
        let mut terminal = Terminal::default();
        terminal.feed(&Terminal::frame(Some(&cells), self.is_mid_frame));
        terminal.keyframe()
    }

    fn masked(&mut self, screen: &vt100::Screen, mask: &mut Mask, stage: &mut Stage) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(self.cells.len());
        let mut original = Vec::new();
        for row in 0..ROWS {
            for column in 0..COLUMNS {
                let cell = screen.cell(row, column).map_or(BLANK, Cell::from);
                original.extend(cell.shown);
                cells.push(cell);
            }
            original.push('\n');
        }
        let text = String::from_iter(&original);
        let mut masked: Vec<_> = mask.screen(&text, stage).chars().collect();
        self.show_progress(mask, &text, &original, &mut masked);

        // The masked characters go back into the cells. One that stands for a wide character is
        // narrow itself, so it fills both halves.
        let mut characters = original.iter().zip(masked).filter(|(was, _)| **was != '\n');
        let mut right_half = None;
        for cell in &mut cells {
            if cell.shown.is_none() {
                cell.shown = right_half;
            } else if let Some((&was, is)) = characters.next() {
                cell.shown = Some(is);
                right_half = (was != is).then_some(is);
            }
        }
        self.original = original;
        cells.chunks_mut(COLUMNS.into()).for_each(flatten_picture);
        cells
    }

    /// Changes one letter of the copy when the original has moved on and the copy has not.
    fn show_progress(
        &mut self,
        mask: &Mask,
        text: &str,
        original: &[char],
        masked: &mut Vec<char>,
    ) {
        let is_masked_letter = |place: usize| {
            masked
                .get(place)
                .is_some_and(|shown| shown.is_alphabetic() && *shown != original[place])
        };
        let with = |changed: Option<usize>| {
            let mut shown = masked.clone();
            if let Some(place) = changed.filter(|&place| is_masked_letter(place)) {
                shown[place] = CHANGED_LETTER;
            }
            shown
        };
        let key_with = |changed| {
            mask.signatures()
                .freeze_key(&String::from_iter(with(changed)))
        };

        let key = mask.signatures().freeze_key(text);
        if self.keys.is_none_or(|before| before.original != key) {
            let is_new = |&place: &usize| {
                is_masked_letter(place) && self.original.get(place) != original.get(place)
            };
            // The copy may differ as it is, or without its changed letter. Or else one that the
            // original has just drawn is changed.
            let choices = [self.changed, None]
                .into_iter()
                .chain((0..masked.len()).rev().filter(is_new).map(Some));
            let mut tried = choices.map(|changed| (changed, key_with(changed)));
            let found =
                tried.find(|&(_, shown)| self.keys.is_none_or(|before| before.copy != shown));
            let (changed, shown) = found.unwrap_or_else(|| (self.changed, key_with(self.changed)));
            self.changed = changed;
            self.keys = Some(FreezeKeys {
                original: key,
                copy: shown,
            });
        }
        *masked = with(self.changed);
    }
}

/// A QR code can be drawn with nothing but colours. No row of text changes its background as often.
fn flatten_picture(row: &mut [Cell]) {
    let ground = |cell: &Cell| (cell.style.background, cell.style.inverse);
    if row.chunk_by(|a, b| ground(a) == ground(b)).count() > MOST_BACKGROUNDS {
        row.iter_mut().for_each(|cell| cell.style = BLANK.style);
    }
}

impl From<&vt100::Cell> for Cell {
    fn from(cell: &vt100::Cell) -> Self {
        let mut characters = cell.contents().chars();
        let shown = match (characters.next(), characters.next()) {
            (None, _) => ' ',
            (Some(only), None) => only,
            (Some(first), Some(_)) if first.is_alphanumeric() => COMPOSED,
            (Some(first), Some(_)) => first,
        };
        let style = Style {
            foreground: cell.fgcolor(),
            background: cell.bgcolor(),
            bold: cell.bold(),
            inverse: cell.inverse(),
        };
        Self {
            shown: (!cell.is_wide_continuation()).then_some(shown),
            style,
        }
    }
}

/// The output that turns one screen into another.
fn changes(before: &[Cell], after: &[Cell]) -> String {
    let mut output = String::new();
    // Neither is known until the output has set it.
    let mut style = None;
    let mut cursor = None;
    for (place, (was, cell)) in before.iter().zip(after).enumerate() {
        let Some(shown) = cell.shown else { continue };
        if was == cell {
            continue;
        }
        let row = place / usize::from(COLUMNS);
        let column = place % usize::from(COLUMNS);
        if cursor != Some((row, column)) {
            output += &format!("\x1b[{};{}H", row + 1, column + 1);
        }
        if style != Some(cell.style) {
            output += &cell.style.to_string();
        }
        output.push(shown);
        cursor = Some((row, column + 1));
        style = Some(cell.style);
    }
    output
}

/// The escape sequence that selects the style.
impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FOREGROUND: u8 = 38;
        const BACKGROUND: u8 = 48;

        let bold = if self.bold { ";1" } else { "" };
        let inverse = if self.inverse { ";7" } else { "" };
        let foreground = colour(FOREGROUND, self.foreground);
        let background = colour(BACKGROUND, self.background);
        write!(f, "\x1b[0{bold}{inverse}{foreground}{background}m")
    }
}

fn colour(layer: u8, colour: Color) -> String {
    match colour {
        Color::Default => String::new(),
        Color::Idx(index) => format!(";{layer};5;{index}"),
        Color::Rgb(red, green, blue) => format!(";{layer};2;{red};{green};{blue}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_in_colours_is_not_copied_and_a_highlight_is() {
        let copy_of = |row: &str| {
            let mut terminal = Terminal::default();
            terminal.feed(row);
            let mut mask = Mask::new(Default::default());
            MaskedScreen::default().follow(&terminal, &mut mask, &mut Stage::Foreign)
        };
        let module = "\x1b[47m  \x1b[m  ";
        assert!(copy_of(module).contains("48;5;7"));
        assert!(!copy_of(&module.repeat(5)).contains("48;5;7"));
    }
}
