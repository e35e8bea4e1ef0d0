//! Cuts a screen into regions by its boxes and indents.
//!
//! ```text
//!  ┌ panel ─────┐     a box one column in: the welcome box, an ad
//!    transcript       two or more columns in
//!  status             the row on top of the dock, or two. An ad may stand in between
//! ╭ dock ───────╮     the lowest wide box at the left edge: the composer, or a dialog in its place
//! ╰─────────────╯
//!  below              attachments and the footer
//! ```
//!
//! A screen with no dock is a page.

use std::hash::Hasher;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::pattern::Patterns;
use super::reading::FreezeKey;

/// A button's box is narrower than this.
const NARROWEST_DOCK: usize = 40;
/// Where transcript text starts. The status row is left of it, or at the far right.
const TRANSCRIPT_INDENT: RangeInclusive<usize> = 2..=40;
/// A notice can stand beside the status row.
const MOST_STATUS_ROWS: usize = 2;
/// An ad that changes its height scrolls the top of the transcript, so only its end shows progress.
const FREEZE_ROWS: usize = 20;

/// A part of the screen that a marker can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Region {
    Page,
    Panel,
    Status,
    Composer,
    Dialog,
    Below,
}

/// The few glyphs and phrases that the structure itself depends on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Landmarks {
    cursor: char,
    spinners: String,
    key_hint: Patterns,
    ad_heading: Patterns,
    error_heading: Patterns,
    message_footer: Patterns,
    pub(super) error_paragraph: Patterns,
    pub(super) controls: Patterns,
    pub(super) update_notice: Patterns,
    pub(super) hour_refused: Patterns,
    focused_model: Patterns,
    pub(super) other_model: String,
}

impl Landmarks {
    pub(super) fn is_animation(&self, c: char) -> bool {
        c == self.cursor || self.spinners.contains(c)
    }

    /// The text behind a cursor that stands in front of it.
    pub(super) fn behind_cursor<'a>(&self, row: &'a str) -> Option<&'a str> {
        row.strip_prefix(|c| c == self.cursor || is_block(c))
            .filter(|text| !text.starts_with(' '))
    }
}

/// The rows of the regions that a mask treats in their own way, as slices of the screen.
pub(crate) struct Regions<'a> {
    pub(crate) page: Vec<&'a str>,
    pub(crate) panel: Vec<&'a str>,
    pub(crate) status: Vec<&'a str>,
    pub(crate) composer: Vec<&'a str>,
    pub(crate) dialog: Vec<&'a str>,
    /// Those of the transcript that are in a box.
    pub(crate) boxed: Vec<&'a str>,
}

/// The regions of one screen: their rows without borders, padding or blank lines.
#[derive(Debug, Default)]
pub(super) struct Layout<'a> {
    page: Vec<&'a str>,
    panel: Vec<&'a str>,
    status: Vec<&'a str>,
    composer: Option<String>,
    composer_rows: Vec<&'a str>,
    dialog: Vec<&'a str>,
    below: Vec<&'a str>,
    /// The rows above the status row as they stand, apart from ads and the scroll bar.
    transcript: Vec<&'a str>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(text: &'a str, marks: &Landmarks) -> Self {
        let rows: Vec<_> = text.lines().map(str::trim_end).collect();
        let Some(dock) = find_dock(&rows) else {
            let transcript = without_ads(&rows, marks);
            return Self {
                page: contents(&transcript),
                transcript,
                ..Self::default()
            };
        };
        let above = &rows[..*dock.start()];
        let boxed = &rows[dock.clone()];
        let below = &rows[dock.end() + 1..];

        let mut layout = Self {
            below: below.iter().map(|row| row.trim()).collect(),
            ..Self::default()
        };
        layout.transcript = without_ads(above, marks);
        while layout.status.len() < MOST_STATUS_ROWS
            && let Some(row) = layout.transcript.pop_if(|row| is_status(row, marks))
        {
            layout.status.insert(0, row.trim());
        }
        layout.panel = layout
            .transcript
            .iter()
            .filter(|row| row.starts_with(" │"))
            .map(|row| content(row))
            .collect();

        let inside = contents(boxed);
        let plain = boxed[0].starts_with('╭') && content(boxed[0]).is_empty();
        let asks = inside
            .last()
            .is_some_and(|row| marks.key_hint.matches(row) && !row.contains(marks.cursor));
        if plain && !asks {
            layout.composer = Some(inside.join("\n")).filter(|text| !text.is_empty());
            layout.composer_rows = inside;
        } else {
            layout.dialog = inside;
        }
        layout
    }

    pub(super) fn into_regions(self) -> Regions<'a> {
        let Self {
            page,
            panel,
            status,
            composer_rows: composer,
            dialog,
            mut transcript,
            ..
        } = self;
        transcript.retain(|row| is_side(row));
        Regions {
            page,
            panel,
            status,
            composer,
            dialog,
            boxed: transcript,
        }
    }

    /// The last row of `region` that matches. The composer counts as one row, since a prompt can
    /// hold any line.
    pub(super) fn find(&self, region: Region, patterns: &Patterns) -> Option<&str> {
        let composer = self.composer.as_deref();
        let rows = match region {
            Region::Page => &self.page,
            Region::Panel => &self.panel,
            Region::Status => &self.status,
            Region::Composer => composer.as_slice(),
            Region::Dialog => &self.dialog,
            Region::Below => &self.below,
        };
        rows.iter().copied().rfind(|row| patterns.matches(row))
    }

    /// The composer's text without the symbols at its ends, one of which is the blinking cursor.
    pub(super) fn composer(&self) -> Option<&str> {
        Some(
            self.composer
                .as_ref()?
                .trim_matches(|c: char| !c.is_alphanumeric()),
        )
    }

    /// The row of the model that Enter would choose in a picker, from its name on.
    pub(super) fn focused_model(&self, marks: &Landmarks) -> Option<&'a str> {
        let boxed: Vec<_> = self
            .transcript
            .iter()
            .filter(|row| is_side(row))
            .map(|row| content(row))
            .collect();
        Some(
            marks
                .focused_model
                .best(&boxed)?
                .trim_start_matches(|c: char| !c.is_alphanumeric()),
        )
    }

    pub(super) fn page(&self) -> &[&'a str] {
        &self.page
    }

    /// What freebuff is telling the user: the dialog, the page, or else the status row.
    pub(super) fn notice(&self) -> Vec<&'a str> {
        let mut rows = [&self.dialog[..], &self.page].concat();
        if self.dialog.is_empty() {
            rows.extend(&self.status);
        }
        rows.retain(|row| row.contains(char::is_alphanumeric));
        rows
    }

    /// The rows above the composer, less ads and the buttons under each message.
    pub(super) fn chat(&self, marks: &Landmarks) -> Vec<&'a str> {
        let mut rows = [&self.transcript[..], &self.status, &self.dialog].concat();
        rows.retain(|row| !marks.message_footer.matches(row.trim()));
        rows
    }

    pub(super) fn composer_rows(&self) -> &[&'a str] {
        &self.composer_rows
    }

    /// The transcript's last block on one line, and whether it is an error box.
    pub(super) fn last_block(&self, marks: &Landmarks) -> Option<(String, bool)> {
        let is_gap = |row: &&str| row.trim().is_empty() || marks.message_footer.matches(row.trim());
        let block = self
            .transcript
            .rsplit(is_gap)
            .find(|block| !block.is_empty())?;
        let heading = block
            .iter()
            .rposition(|row| is_side(row) && marks.error_heading.matches(content(row)));
        Some((
            contents(&block[heading.map_or(0, |row| row + 1)..]).join(" "),
            heading.is_some(),
        ))
    }

    pub(super) fn freeze_key(&self, marks: &Landmarks) -> FreezeKey {
        let recent = self
            .transcript
            .iter()
            .rev()
            .filter(|row| !row.is_empty())
            .take(FREEZE_ROWS);
        let rows = recent
            .chain(&self.dialog)
            .copied()
            .chain(self.composer.as_deref());

        let mut hasher = fnv::FnvHasher::default();
        for word in rows.flat_map(str::split_whitespace) {
            let word = word
                .trim_matches(|c: char| !c.is_ascii() && (is_block(c) || marks.is_animation(c)));
            if !is_timer(word) {
                hasher.write(word.as_bytes());
            }
        }
        FreezeKey((hasher.finish() >> 16) as u32)
    }

    /// A hash of the numbers, wherever a new layout may have put the status row. Stray text can
    /// cover a timer's unit, which is never painted again. A countdown such as `0:08` is left out,
    /// since the hour runs out with no work too.
    pub(super) fn numbers(&self) -> u64 {
        let rows = self
            .transcript
            .iter()
            .rev()
            .take(FREEZE_ROWS)
            .chain(&self.status)
            .chain(&self.below);
        let mut hasher = fnv::FnvHasher::default();
        for word in rows.flat_map(|row| row.split_whitespace()) {
            let is_countdown = word.contains(':') && is_timer(word);
            if word.contains(|c: char| c.is_ascii_digit()) && !is_countdown {
                hasher.write(word.as_bytes());
            }
        }
        hasher.finish()
    }
}

/// The dock's rows. Its top border is missing when it is taller than the screen.
fn find_dock(rows: &[&str]) -> Option<RangeInclusive<usize>> {
    let bottom = rows.iter().rposition(|row| {
        row.strip_prefix(['╰', '└'])
            .is_some_and(|rest| rest.chars().take_while(|&c| c == '─').count() >= NARROWEST_DOCK)
    })?;
    let top = rows[..bottom]
        .iter()
        .rposition(|row| !row.starts_with('│'))
        .unwrap_or(0);
    Some(top..=bottom)
}

fn is_status(row: &str, marks: &Landmarks) -> bool {
    let text = row.trim_start();
    !TRANSCRIPT_INDENT.contains(&(row.len() - text.len()))
        && !text.starts_with(is_border)
        && text.contains(char::is_alphanumeric)
        && !marks.message_footer.matches(text)
}

fn without_ads<'a>(rows: &[&'a str], marks: &Landmarks) -> Vec<&'a str> {
    let mut kept = Vec::with_capacity(rows.len());
    let mut rows = rows.iter().map(|row| without_scroll_bar(row)).peekable();
    while let Some(row) = rows.next() {
        let opens_ad = row.trim_start().starts_with(['╭', '┌'])
            && rows
                .peek()
                .is_some_and(|next| marks.ad_heading.matches(content(next)));
        if opens_ad {
            rows.find(|row| !is_side(row));
        } else {
            kept.push(row);
        }
    }
    kept
}

fn without_scroll_bar(row: &str) -> &str {
    row.trim_end_matches(['█', '▀', '▄']).trim_end()
}

fn contents<'a>(rows: &[&'a str]) -> Vec<&'a str> {
    rows.iter()
        .map(|row| content(row))
        .filter(|row| !row.is_empty())
        .collect()
}

fn content(row: &str) -> &str {
    row.trim_matches(|c| c == ' ' || is_border(c))
}

fn is_side(row: &str) -> bool {
    row.trim_start().starts_with('│')
}

/// Box drawing, and the full block that logos and scroll bars are made of.
fn is_border(c: char) -> bool {
    matches!(c, '\u{2500}'..='\u{257f}' | '█')
}

/// The block elements, which any cursor is likely to be one of.
fn is_block(c: char) -> bool {
    matches!(c, '\u{2580}'..='\u{259f}')
}

/// Such as `7s`, `2m` or `0:08`.
pub(crate) fn is_timer(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.contains(['h', 'm', 's', ':'])
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || "hms:.".contains(c))
}
