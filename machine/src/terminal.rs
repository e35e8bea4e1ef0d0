//! The terminal that an Instance draws on.

use std::fmt::{self, Write};
use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

/// The height of every Instance.
pub const ROWS: u16 = 48;
/// The width of every Instance.
pub const COLUMNS: u16 = 160;

pub(crate) const FRAME_START: &str = "\x1b[?2026h";
pub(crate) const FRAME_END: &str = "\x1b[?2026l";
const ENTER_ALTERNATE: &str = "\x1b[?1049h";
const LEAVE_ALTERNATE: &str = "\x1b[?1049l";
/// A frame that grows past this is drawn as it stands.
const MOST_HELD: usize = 1 << 20;
/// Enough for the stack trace of a crash.
const SCROLLBACK: usize = 200;

/// Turns reads into text, keeping a character that is split between two of them whole.
pub struct Decoder(encoding_rs::Decoder);

impl Default for Decoder {
    fn default() -> Self {
        Self(encoding_rs::UTF_8.new_decoder_without_bom_handling())
    }
}

impl Decoder {
    /// The text that `bytes` completes.
    pub fn decode(&mut self, bytes: &[u8]) -> String {
        let mut text = String::with_capacity(
            self.0
                .max_utf8_buffer_length(bytes.len())
                .unwrap_or_default(),
        );
        // The text has room for all of it, and a bad byte becomes U+FFFD, so there is nothing to
        // check.
        let _ = self.0.decode_to_string(bytes, &mut text, false);
        text.shrink_to_fit();
        text
    }
}

/// Output that draws a screen from nothing. It carries a screen from one stream into the next.
///
/// It is not a perfect copy of an emulator's state, so the live emulator restarts from it too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Keyframe(String);

impl Keyframe {
    /// The text to feed a terminal.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// An emulator whose screen is always between two frames.
///
/// Like a terminal that supports synchronized output, it holds back a frame until its end arrives.
pub struct Terminal {
    parser: vt100::Parser<Replies>,
    held: String,
    draws: u64,
}

impl Default for Terminal {
    fn default() -> Self {
        Self {
            parser: parser(),
            held: String::new(),
            draws: 0,
        }
    }
}

impl fmt::Debug for Terminal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl From<&Keyframe> for Terminal {
    fn from(keyframe: &Keyframe) -> Self {
        let mut terminal = Self::default();
        terminal.feed(&keyframe.0);
        terminal
    }
}

impl Terminal {
    /// Takes output, and says whether any of it was drawn.
    pub fn feed(&mut self, output: &str) -> bool {
        self.held.push_str(output);
        let whole = if self.held.len() > MOST_HELD {
            self.held.len()
        } else {
            whole_frames(&self.held)
        };
        self.draw(whole);
        whole > 0
    }

    /// Draws a frame whose end will never come.
    pub(crate) fn flush(&mut self) {
        self.draw(self.held.len());
    }

    /// Draws `output`, whatever frame it is in.
    pub(crate) fn draw_at_once(&mut self, output: &str) {
        self.held.push_str(output);
        self.flush();
    }

    /// Another that shows the same.
    pub(crate) fn twin(&self) -> Self {
        let mut twin = Self::default();
        *twin.parser.screen_mut() = self.cells().clone();
        twin
    }

    /// Output that draws its screen over an `earlier` one, or else over any.
    pub(crate) fn redraw_over(&self, earlier: Option<&vt100::Screen>) -> String {
        let screen = self.cells();
        match earlier {
            Some(earlier) if earlier.alternate_screen() == screen.alternate_screen() => {
                screen.state_diff(earlier)
            }
            _ if screen.alternate_screen() => redraw(screen),
            _ => LEAVE_ALTERNATE.to_owned() + &redraw(screen),
        }
    }

    /// Follows a person's window, which may be smaller than an Instance's terminal.
    pub(crate) fn resize(&mut self, columns: u16, rows: u16) {
        if let Some((rows, columns)) =
            NonZeroU16::new(rows.min(ROWS)).zip(NonZeroU16::new(columns.min(COLUMNS)))
        {
            self.parser.screen_mut().set_size(rows, columns);
        }
    }

    /// Whether output has arrived that the screen doesn't show yet.
    pub fn is_mid_frame(&self) -> bool {
        !self.held.is_empty()
    }

    /// How many times it has drawn something.
    pub fn draws(&self) -> u64 {
        self.draws
    }

    /// Output that draws `cells` as one frame. With `goes_on`, the next frame is left open behind
    /// it.
    pub fn frame(cells: Option<&str>, goes_on: bool) -> String {
        let frame = cells
            .map(|cells| format!("{FRAME_START}{cells}{FRAME_END}"))
            .unwrap_or_default();
        frame + if goes_on { FRAME_START } else { "" }
    }

    /// The queries that this emulator answers with `replies`.
    pub fn queries_for(replies: &str) -> String {
        let query = |reply: &str| match (reply.strip_suffix('R'), reply.split_once(';')) {
            (Some(place), _) => format!("\x1b{place}H\x1b[6n"),
            (_, Some((mode, _))) if reply.ends_with('y') => format!("\x1b{mode}$p"),
            (_, Some((colour, _))) if reply.starts_with(']') => format!("\x1b{colour};?\x07"),
            _ => "\x1b[c".to_owned(),
        };
        replies.split('\x1b').skip(1).map(query).collect()
    }

    /// The answers to the queries drawn since the last call.
    pub(crate) fn take_replies(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.parser.callbacks_mut().0))
            .filter(|replies| !replies.is_empty())
    }

    /// The cells, with their colours.
    pub fn cells(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    /// The screen as plain text, one line a row, with no trailing space.
    pub fn text(&self) -> String {
        join(self.cells().rows(0, COLUMNS))
    }

    /// The screen, and the part of a frame that has arrived since.
    pub fn keyframe(&self) -> Keyframe {
        Keyframe(redraw(self.cells()) + &self.held)
    }

    /// What was printed outside the alternate screen, which is where a crash reports itself.
    pub(crate) fn printed(&self) -> String {
        let mut parser = self.twin().parser;
        parser.process(LEAVE_ALTERNATE.as_bytes());

        let screen = parser.screen_mut();
        let mut rows = Vec::new();
        for back in (1..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            rows.extend(screen.rows(0, COLUMNS).next());
        }
        screen.set_scrollback(0);
        join(rows.into_iter().chain(screen.rows(0, COLUMNS)))
            .trim_start_matches('\n')
            .to_owned()
    }

    /// `vt100` can panic on a character widened in the last column. The emulator then restarts from
    /// what it shows and goes on with the next escape sequence, the same way live and in replay.
    fn draw(&mut self, length: usize) {
        self.draws += u64::from(length > 0);
        let mut pieces = self.held.as_bytes()[..length].chunk_by(|_, &next| next != 0x1b);
        while catch_unwind(AssertUnwindSafe(|| {
            for piece in pieces.by_ref() {
                self.parser.process(piece);
            }
        }))
        .is_err()
        {
            let restored = catch_unwind(AssertUnwindSafe(|| {
                let mut fresh = parser();
                fresh.process(redraw(self.parser.screen()).as_bytes());
                fresh
            }));
            let replies = std::mem::take(self.parser.callbacks_mut());
            self.parser = restored.unwrap_or_else(|_| parser());
            *self.parser.callbacks_mut() = replies;
        }
        self.held.drain(..length);
    }
}

fn parser() -> vt100::Parser<Replies> {
    const SIZE: (NonZeroU16, NonZeroU16) = (
        NonZeroU16::new(ROWS).unwrap(),
        NonZeroU16::new(COLUMNS).unwrap(),
    );
    vt100::Parser::new_with_callbacks(SIZE.0, SIZE.1, SCROLLBACK, Replies::default())
}

fn redraw(screen: &vt100::Screen) -> String {
    let switch = if screen.alternate_screen() {
        ENTER_ALTERNATE
    } else {
        ""
    };
    switch.to_owned() + &screen.state_formatted()
}

fn join(rows: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    for row in rows {
        text.push_str(row.trim_end());
        text.push('\n');
    }
    text.truncate(text.trim_end().len());
    text
}

/// How much of `output` lies before an open frame or a half-received control sequence.
fn whole_frames(output: &str) -> usize {
    let closed = output
        .rfind(FRAME_END)
        .map_or(0, |start| start + FRAME_END.len());
    let rest = &output[closed..];
    let open = rest.find(FRAME_START).or_else(|| half_sequence(rest));
    closed + open.unwrap_or(rest.len())
}

/// Where a control sequence starts that `output` has only half of.
pub(crate) fn half_sequence(output: &str) -> Option<usize> {
    let start = output.rfind('\x1b')?;
    let tail = &output[start + 1..];
    let unfinished = tail.strip_prefix('[').map_or(tail.is_empty(), |csi| {
        csi.chars().all(|c| matches!(c, ' '..='?'))
    });
    unfinished.then_some(start)
}

/// Answers the queries that a program may wait on. ConPTY prints nothing until it has the cursor's.
#[derive(Default)]
struct Replies(String);

impl vt100::Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        i1: Option<u8>,
        i2: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        let first = params
            .first()
            .and_then(|param| param.first())
            .copied()
            .unwrap_or_default();
        // Writing to a string can't fail.
        let _ = match (i1, i2, first, c) {
            (None, None, 6, 'n') => {
                let (row, column) = screen.cursor_position();
                write!(self.0, "\x1b[{};{}R", row + 1, (column + 1).min(COLUMNS))
            }
            (None, None, 0, 'c') => write!(self.0, "\x1b[?62;22c"),
            // Bracketed paste and synchronized output are supported; no other mode is.
            (Some(b'?'), Some(b'$'), mode @ (2004 | 2026), 'p') => {
                write!(self.0, "\x1b[?{mode};2$y")
            }
            (Some(b'?'), Some(b'$'), mode, 'p') => write!(self.0, "\x1b[?{mode};0$y"),
            _ => Ok(()),
        };
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        self.0.push_str(match params {
            [b"10", b"?"] => "\x1b]10;rgb:ffff/ffff/ffff\x07",
            [b"11", b"?"] => "\x1b]11;rgb:0000/0000/0000\x07",
            _ => "",
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fed(output: &str) -> Terminal {
        let mut terminal = Terminal::default();
        terminal.feed(output);
        terminal
    }

    #[test]
    fn a_frame_shows_only_once_it_is_whole() {
        let mut terminal = fed("old");
        assert!(!terminal.feed("\x1b[?2026h\rnew"));
        assert_eq!(
            (terminal.text().as_str(), terminal.is_mid_frame()),
            ("old", true)
        );
        assert!(terminal.feed("\x1b[?2026l\x1b[?2026h\rend"));
        assert_eq!(terminal.text(), "new");
        terminal.flush();
        assert_eq!(
            (terminal.text().as_str(), terminal.is_mid_frame()),
            ("end", false)
        );
    }

    #[test]
    fn a_made_frame_is_one_draw_and_can_leave_the_next_open() {
        for (cells, goes_on, draws) in
            [(Some("a"), false, 1), (Some("a"), true, 1), (None, true, 0)]
        {
            let terminal = fed(&Terminal::frame(cells, goes_on));
            assert_eq!(terminal.text(), cells.unwrap_or_default());
            assert_eq!(
                (terminal.draws(), terminal.is_mid_frame()),
                (draws, goes_on)
            );
        }
    }

    #[test]
    fn it_shrinks_with_a_window_and_never_outgrows_an_instances() {
        let mut terminal = Terminal::default();
        let sizes = [(80, 24), (0, 10), (500, 500)].map(|(columns, rows)| {
            terminal.resize(columns, rows);
            terminal.feed("\x1b[999;999H\x1b[6n");
            terminal.take_replies().unwrap()
        });
        assert_eq!(sizes, ["\x1b[24;80R", "\x1b[24;80R", "\x1b[48;160R"]);
    }

    #[test]
    fn an_endless_frame_is_not_held_for_ever() {
        let mut terminal =
            fed(&(FRAME_START.to_owned() + &"\r".repeat(1024 * 1024 - FRAME_START.len())));
        assert!(terminal.is_mid_frame());
        terminal.feed("x");
        assert_eq!(terminal.text(), "x");
    }

    #[test]
    fn queries_are_answered_once() {
        let mut terminal =
            fed("\x1b[3;5H\x1b[6n\x1b[c\x1b[?2026$p\x1b[?2027$p\x1b]10;?\x07\x1b]11;?\x07\x1b[?u");
        let replies = "\x1b[3;5R\x1b[?62;22c\x1b[?2026;2$y\x1b[?2027;0$y\
                       \x1b]10;rgb:ffff/ffff/ffff\x07\x1b]11;rgb:0000/0000/0000\x07";
        assert_eq!(terminal.take_replies().as_deref(), Some(replies));
        assert_eq!(terminal.take_replies(), None);
        assert_eq!(
            fed(&Terminal::queries_for(replies))
                .take_replies()
                .as_deref(),
            Some(replies)
        );
    }

    #[test]
    fn the_known_panic_costs_only_its_own_sequence() {
        let poison = "\x1b[48;159H 8\u{fe0f}\x1b[48;159Hn\x1bM ";
        assert!(
            catch_unwind(|| parser().process(poison.as_bytes())).is_err(),
            "vt100 no longer panics here"
        );

        let text = fed(&format!("\x1b[9;1Hbefore{poison}\x1b[20;1Hafter")).text();
        assert!(text.contains("before") && text.contains("after"), "{text}");
    }

    #[test]
    fn a_keyframe_carries_the_screen_and_half_a_frame() {
        let first = fed("shell\x1b[?1049h\x1b[2;3Hui\x1b[?2026h\x1b[3;");
        let mut second = Terminal::from(&first.keyframe());
        second.feed("1Hnext\x1b[?2026l");
        assert_eq!(second.text(), "\n  ui\nnext");
        assert!(second.cells().alternate_screen());
    }

    #[test]
    fn what_was_printed_outlasts_scrolling_and_the_alternate_screen() {
        let trace: Vec<_> = (1..=100).map(|line| format!("line {line}")).collect();
        let terminal = fed(&format!("{}\x1b[?1049hui", trace.join("\r\n")));
        assert_eq!(terminal.printed(), trace.join("\n"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_screen_is_the_same_however_the_bytes_are_split(
            pieces in prop::collection::vec(prop::sample::select(vec![
                "·a", "日", "😀", "x", "\r\n", "\x1b[5;150H", "\x1b[31m", "\x1b[2J", "\x1b[6n", "\x1b]11;?\x07",
                FRAME_START, FRAME_END, ENTER_ALTERNATE, LEAVE_ALTERNATE,
            ]), 0..60),
            sizes in prop::collection::vec(1..9usize, 1..20),
        ) {
            let output = pieces.concat();
            let mut split = Terminal::default();
            let mut decoder = Decoder::default();
            let mut rest = output.as_bytes();
            for &size in sizes.iter().cycle().take(output.len()) {
                let (read, after) = rest.split_at(size.min(rest.len()));
                split.feed(&decoder.decode(read));
                rest = after;
            }
            let mut whole = fed(&output);
            prop_assert_eq!(split.keyframe(), whole.keyframe());
            prop_assert_eq!(split.take_replies(), whole.take_replies());
        }
    }
}
