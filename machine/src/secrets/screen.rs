//! Terminal output with stars in the place of secrets.
//!
//! A program draws only the cells that have changed, so the bytes of a secret can come in any order
//! and over many frames. Only the screen shows what they add up to. So the output is drawn here
//! first. While there is no secret in sight it is passed on as it is. From the frame that shows one,
//! it is replaced by output that draws the same screen with stars.

use std::fmt::Write;
use std::ops::RangeInclusive;

use super::{Medium, Secrets};
use crate::terminal::{FRAME_END, FRAME_START, half_sequence};
use crate::text::is_structure;
use crate::{COLUMNS, ROWS, Terminal};

const ALL_ROWS: RangeInclusive<u16> = 0..=ROWS - 1;

/// Stands between one program's terminal and its record.
#[derive(Default)]
pub struct Censor {
    /// The screen as the program has drawn it, be it in the middle of a frame.
    real: Terminal,
    /// A control sequence whose end has yet to arrive.
    held: String,
    is_in_frame: bool,
    /// Whether the output that was passed on has left a frame open.
    has_opened_frame: bool,
    record: Record,
    /// How many secrets there were at the last look.
    known: usize,
}

/// How the recorded screen stands to the real one.
#[derive(Default)]
enum Record {
    #[default]
    Same,
    /// Output has been left out, and the screen must be drawn anew.
    Behind,
    /// It shows this, which has stars.
    Starred(Box<vt100::Screen>),
}

impl Censor {
    /// What is to be recorded for one read.
    pub fn pass(&mut self, read: &str, secrets: &Secrets) -> String {
        let mut output = std::mem::take(&mut self.held) + read;
        self.held = output.split_off(half_sequence(&output).unwrap_or(output.len()));

        let mut passed = String::with_capacity(output.len());
        for part in output.split_inclusive(FRAME_END) {
            let has_secret = self.draw(part, secrets);
            if has_secret && matches!(self.record, Record::Same) {
                self.record = Record::Behind;
            }
            if matches!(self.record, Record::Same) {
                passed += part;
                self.real.take_replies();
            } else if !self.is_in_frame {
                passed += &self.redraw(secrets);
            } else if !self.has_opened_frame {
                // Half a frame can have overwritten half a secret, so nothing of it is shown yet.
                passed += FRAME_START;
            }
            self.has_opened_frame = self.is_in_frame;
        }
        passed
    }

    /// What is still to be recorded once the program has ended.
    pub fn finish(&mut self, secrets: &Secrets) -> String {
        match self.record {
            Record::Behind | Record::Starred(_) if self.is_in_frame => {
                self.pass(FRAME_END, secrets)
            }
            _ => String::new(),
        }
    }

    /// Follows a person's window.
    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.real.resize(columns, rows);
        if let Record::Starred(_) = self.record {
            self.record = Record::Behind;
        }
    }

    /// Draws at most one frame, and says whether that may have brought a secret with it.
    fn draw(&mut self, part: &str, secrets: &Secrets) -> bool {
        let has_learned = std::mem::replace(&mut self.known, secrets.all.len()) != self.known;
        let mut is_drawn_on = [has_learned; ROWS as usize];
        // A title never reaches the screen, and a line can scroll off before the next look.
        let mut all_text = String::new();
        for piece in pieces(part) {
            if piece.starts_with(FRAME_START) || piece.starts_with(FRAME_END) {
                self.is_in_frame = piece.starts_with(FRAME_START);
            }
            self.real.draw_at_once(piece);
            let text = text_of(piece);
            all_text += text;
            if !text.chars().all(is_structure) {
                let (row, column) = self.real.cells().cursor_position();
                let is_on_one_row = text.chars().count() <= column.into() && !text.contains('\n');
                let rows = if is_on_one_row { row..=row } else { ALL_ROWS };
                rows.for_each(|row| is_drawn_on[usize::from(row)] = true);
            }
        }

        let has_secret = |text: &str| !secrets.search(text, Medium::Screen, |_| true).is_empty();
        // A secret may have begun in the row above one that was drawn on.
        let is_near = |&row: &u16| is_drawn_on.iter().skip(row.into()).take(2).any(|&is| is);
        !secrets.all.is_empty()
            && (has_secret(&all_text) || has_secret(&self.text_in(ALL_ROWS.filter(is_near))))
    }

    /// One frame that brings the recorded screen up to the real one, less its secrets.
    fn redraw(&mut self, secrets: &Secrets) -> String {
        let stars = self.stars(secrets);
        let mut starred = self.real.twin();
        starred.draw_at_once(&stars);
        let earlier = match &self.record {
            Record::Starred(screen) => Some(&**screen),
            Record::Same | Record::Behind => None,
        };
        let cells = starred.redraw_over(earlier);
        self.record = match stars.as_str() {
            "" => Record::Same,
            _ => Record::Starred(Box::new(starred.cells().clone())),
        };

        // The program waits for the answers to its queries. One of them moves the cursor.
        let queries = Terminal::queries_for(&self.real.take_replies().unwrap_or_default());
        let start = if self.has_opened_frame {
            ""
        } else {
            FRAME_START
        };
        let cursor = match queries.as_str() {
            "" => String::new(),
            _ => starred.cells().cursor_state_formatted() + &starred.cells().attributes_formatted(),
        };
        format!("{start}{cells}{queries}{cursor}{FRAME_END}")
    }

    /// Output that stars out the secrets on the real screen, and leaves its cursor where it is.
    fn stars(&self, secrets: &Secrets) -> String {
        let text = self.text_in(ALL_ROWS);
        let mut stars = String::new();
        for (place, _) in secrets.search(&text, Medium::Screen, |_| true) {
            let first = text[..place.start].chars().count();
            let cells = (first..).zip(text[place].chars());
            for (cell, _) in cells.filter(|&(_, c)| !is_structure(c)) {
                let row = cell / usize::from(COLUMNS) + 1;
                let column = cell % usize::from(COLUMNS) + 1;
                // Writing to a string can't fail.
                let _ = write!(stars, "\x1b[{row};{column}H*");
            }
        }
        if stars.is_empty() {
            return stars;
        }
        format!("\x1b7\x1b[m{stars}\x1b8")
    }

    /// One character for each cell of these rows.
    fn text_in(&self, rows: impl Iterator<Item = u16>) -> String {
        let screen = self.real.cells();
        let shown = |row, column| screen.cell(row, column)?.contents().chars().next();
        rows.flat_map(|row| (0..COLUMNS).map(move |column| shown(row, column).unwrap_or(' ')))
            .collect()
    }
}

/// Each control sequence, with the text behind it.
fn pieces(mut output: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut later = output.bytes().skip(1);
        let length = later.position(|byte| byte == 0x1b).map(|next| next + 1);
        let (piece, rest) = output.split_at(length.unwrap_or(output.len()));
        output = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

/// A piece without its colour or its move. Other sequences stay, as they can carry text.
fn text_of(piece: &str) -> &str {
    let Some(sequence) = piece.strip_prefix("\x1b[") else {
        return piece;
    };
    let last_and_text = sequence.trim_start_matches(|c| matches!(c, ' '..='?'));
    last_and_text.get(1..).unwrap_or(last_and_text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::tests::in_project;
    use super::*;

    const KEY: &str = "Qv7Zebra0192Quokka55";

    fn frame(cells: &str) -> String {
        Terminal::frame(Some(cells), false)
    }

    /// What is recorded of `reads`, and the screen after each.
    fn record(reads: &[&str], secrets: &Secrets) -> (String, Vec<String>) {
        let mut censor = Censor::default();
        let mut terminal = Terminal::default();
        let mut recorded = String::new();
        let mut screens = Vec::new();
        for read in reads {
            let passed = censor.pass(read, secrets);
            terminal.feed(&passed);
            recorded += &passed;
            screens.push(terminal.text());
        }
        (recorded + &censor.finish(secrets), screens)
    }

    #[test]
    fn output_with_no_secret_is_recorded_as_it_came() {
        let reads = [
            "\x1b]0;title\x07\x1b[?2026h\x1b[3",
            "1mZebra\x1b[?2026l\r\n",
        ];
        assert_eq!(record(&reads, &in_project(&[KEY])).0, reads.concat());
    }

    #[test]
    fn a_secret_is_starred_across_rows_colours_and_frames_and_then_leaves_no_star() {
        let reads = [
            frame("│ a=Qv7"),
            frame("\x1b[31mZebra01 │\x1b[2;1H│ 92Quokka55 é"),
            // These cells already hold what a `7` and a `k` would put there.
            frame("\x1b[1;5Hv1\x1b[C and so on \x1b[2;3H  loo\x1b[C    "),
        ];
        let (recorded, screens) =
            record(&reads.each_ref().map(String::as_str), &in_project(&[KEY]));
        assert_eq!(
            screens[1..],
            [
                "│ a=********** │\n│ ********** é",
                "│ a=v17 and so on\n│   look     é"
            ]
        );
        assert!(!recorded.contains("Zebra") && !recorded.contains("Quo"));
    }

    #[test]
    fn a_title_and_a_line_that_scrolls_off_are_not_recorded_with_one() {
        let scrolled = format!("{KEY}{}end", "\r\n".repeat(60));
        for read in [format!("\x1b]0;{KEY}\x07end"), scrolled] {
            let (recorded, screens) = record(&[&read], &in_project(&[KEY]));
            assert!(!recorded.contains("Zebra") && screens[0].ends_with("end"));
        }
    }

    #[test]
    fn a_query_beside_a_secret_is_still_answered() {
        let read = format!("\x1b[3;1H{KEY}\x1b[6n\x1b[c\x1b[5;5H");
        let mut terminal = Terminal::default();
        terminal.feed(&record(&[&read], &in_project(&[KEY])).0);
        assert_eq!(terminal.take_replies().unwrap(), "\x1b[3;21R\x1b[?62;22c");
        assert_eq!(terminal.cells().cursor_position(), (4, 4));
    }

    #[test]
    fn a_frame_that_never_ends_is_recorded_at_the_exit() {
        let read = format!("{FRAME_START}{KEY} crashed");
        let mut terminal = Terminal::default();
        terminal.feed(&record(&[&read], &in_project(&[KEY])).0);
        assert_eq!(terminal.text(), "*".repeat(KEY.len()) + " crashed");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_recorded_screen_differs_only_by_stars_and_never_shows_the_secret(
            pieces in prop::collection::vec(prop::sample::select(vec![
                KEY, &KEY[..9], &KEY[9..], "word ", "日", "\r\n", "\x1b[48;150H", "\x1b[2;3H", "\x1b[2;9H",
                "\x1b[31m", "\x1b[2J", "\x1b[K", FRAME_START, FRAME_END, "\x1b[?1049h",
            ]), 0..40),
            size in 1..60usize,
        ) {
            let output: Vec<_> = (pieces.concat() + FRAME_END).chars().collect();
            let reads = Vec::from_iter(output.chunks(size).map(String::from_iter));
            let reads = Vec::from_iter(reads.iter().map(String::as_str));
            let (recorded, screens) = record(&reads, &in_project(&[KEY]));
            for text in screens.iter().chain([&recorded]) {
                let text = text.replace(is_structure, "");
                prop_assert!((0..=KEY.len() - 8).all(|start| !text.contains(&KEY[start..start + 8])), "{text:?}");
            }

            let mut real = Terminal::default();
            real.feed(&reads.concat());
            let (real, shown) = (real.text(), screens.last().unwrap());
            prop_assert_eq!(real.chars().count(), shown.chars().count());
            prop_assert!(real.chars().zip(shown.chars()).all(|(was, is)| was == is || is == '*'));
        }
    }
}
