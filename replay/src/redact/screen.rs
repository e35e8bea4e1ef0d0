//! Draws a masked copy of a screen. Nothing of the original output is passed on, only what its cells came to.

use std::fmt::Write;

use machine::mask::{Mask, Stage};
use machine::screen::FreezeKey;
use machine::vt100::{self, Color};
use machine::{COLUMNS, Keyframe, ROWS, Terminal};

/// Stands for a character with marks on it, which is never kept.
const COMPOSED: char = 'ÿ';
/// What one masked letter becomes, to show a change that the mask would hide from the freeze watchdog.
const CHANGED_LETTER: char = 'y';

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
    /// The original's count of draws, and its characters then.
    draws: u64,
    original: Vec<char>,
    /// The freeze keys of the original and of the copy, as of the original's last progress.
    keys: Option<[FreezeKey; 2]>,
    /// Which character is the changed letter.
    changed: Option<usize>,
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
    /// The output that brings the copy up to `terminal`. It draws, and leaves a frame open, whenever that has.
    pub(super) fn follow(
        &mut self,
        terminal: &Terminal,
        mask: &mut Mask,
        stage: &mut Stage,
    ) -> String {
        let was_mid_frame = std::mem::replace(&mut self.is_mid_frame, terminal.is_mid_frame());
        if std::mem::replace(&mut self.draws, terminal.draws()) == self.draws {
            return Terminal::frame(None, self.is_mid_frame && !was_mid_frame);
        }

        let mut output = String::new();
        if std::mem::replace(&mut self.is_alternate, terminal.cells().alternate_screen())
            != self.is_alternate
        {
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
        let (mut cells, mut original) = (Vec::with_capacity(self.cells.len()), Vec::new());
        for row in 0..ROWS {
            cells.extend(
                (0..COLUMNS).map(|column| screen.cell(row, column).map_or(BLANK, Cell::from)),
            );
            original.extend(
                cells[usize::from(row * COLUMNS)..]
                    .iter()
                    .filter_map(|cell| cell.shown)
                    .chain(['\n']),
            );
        }
        let text = String::from_iter(&original);
        let mut masked: Vec<_> = mask.screen(&text, stage).chars().collect();
        self.show_progress(mask, &text, &original, &mut masked);

        let mut characters = original.iter().zip(masked).filter(|(was, _)| **was != '\n');
        let mut right_half = None;
        for cell in &mut cells {
            if cell.shown.is_none() {
                cell.shown = right_half;
            } else if let Some((&was, is)) = characters.next() {
                (cell.shown, right_half) = (Some(is), (was != is).then_some(is));
            }
        }
        self.original = original;
        cells
    }

    /// When the original has moved on and the copy looks the same, one letter of the copy is changed.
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
                .is_some_and(|it| it.is_alphabetic() && *it != original[place])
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
        if self.keys.is_none_or(|[before, _]| before != key) {
            let is_new = |&place: &usize| {
                is_masked_letter(place) && self.original.get(place) != original.get(place)
            };
            let choices = [self.changed, None]
                .into_iter()
                .chain((0..masked.len()).rev().filter(is_new).map(Some));
            let mut tried = choices.map(|changed| (changed, key_with(changed)));
            let found =
                tried.find(|&(_, shown)| self.keys.is_none_or(|[_, before]| before != shown));
            let (changed, shown) = found.unwrap_or_else(|| (self.changed, key_with(self.changed)));
            (self.changed, self.keys) = (changed, Some([key, shown]));
        }
        *masked = with(self.changed);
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
    let (mut output, mut style, mut cursor) = (String::new(), None, None);
    for (place, (_, cell)) in before
        .iter()
        .zip(after)
        .enumerate()
        .filter(|(_, (was, is))| was != is)
    {
        let Some(shown) = cell.shown else { continue };
        let (row, column) = (place / usize::from(COLUMNS), place % usize::from(COLUMNS));
        if cursor.replace((row, column + 1)) != Some((row, column)) {
            let _ = write!(output, "\x1b[{};{}H", row + 1, column + 1);
        }
        if style.replace(cell.style) != Some(cell.style) {
            let Style {
                foreground,
                background,
                bold,
                inverse,
            } = cell.style;
            let (bold, inverse) = (
                if bold { ";1" } else { "" },
                if inverse { ";7" } else { "" },
            );
            let _ = write!(
                output,
                "\x1b[0{bold}{inverse}{}{}m",
                colour(38, foreground),
                colour(48, background)
            );
        }
        output.push(shown);
    }
    output
}

fn colour(layer: u8, colour: Color) -> String {
    match colour {
        Color::Default => String::new(),
        Color::Idx(index) => format!(";{layer};5;{index}"),
        Color::Rgb(red, green, blue) => format!(";{layer};2;{red};{green};{blue}"),
    }
}
