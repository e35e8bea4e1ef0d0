//! Where on a screen only freebuff writes.
//!
//! | Region                    | Before the Ack                            | After it                  |
//! |---------------------------|-------------------------------------------|---------------------------|
//! | A page, the welcome box   | Until there may be a transcript           |                           |
//! | A dialog                  | Unless it is the model's question         |                           |
//! | The status row            | If it can't be a transcript's last row    | The same, without names   |
//! | The composer              | While the cursor stands before its text   | The same, without names   |

use super::text::{MASKED_LETTER, Mask, apply, timers};
use super::words::Words;
use crate::screen::Screen;
use crate::text::span;

/// The status row has a part at the far right, and no row of a transcript has.
const STATUS_GAP: &str = "        ";
/// What a letter in a box of the transcript becomes, so that a masked error never passes for the
/// masked prompt.
const BOXED_LETTER: char = 'z';

/// How much of a screen may be somebody else's. The stages are ordered, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The Instance has had no turn.
    Fresh,
    /// It may show an earlier turn.
    Used,
    /// freebuff has the prompt.
    InTurn,
    /// The screen is not freebuff's at all.
    Foreign,
}

impl Mask {
    /// The screen with one character for each of `text`. `stage` is raised if it shows our prompt
    /// in an unknown layout.
    pub fn screen(&mut self, text: &str, stage: &mut Stage) -> String {
        if *stage == Stage::Foreign {
            return self.text(text);
        }
        let signatures = self.signatures.clone();
        let regions = signatures.regions(text);
        if regions.page.iter().any(|row| row.contains("Task:")) {
            *stage = Stage::Used.max(*stage);
        }

        let is_at_left = |row: &str| !text[..span(text, row).start].ends_with("  ");
        let is_status =
            |row: &&str| is_at_left(row) && (*stage == Stage::Fresh || row.contains(STATUS_GAP));
        let status = Vec::from_iter(regions.status.iter().copied().filter(is_status));
        let mut kept = self.known(text);
        for timer in status.iter().flat_map(|row| timers(row)) {
            kept[span(text, timer)].fill(true);
        }
        let mut own = vec![status];
        if let [row] = regions.composer[..] {
            let is_behind_a_gap =
                self.knows_all_typing && text[..span(text, row).start].ends_with("│   ");
            let placeholder = signatures
                .placeholder(row)
                .or(is_behind_a_gap.then_some(row));
            self.placeholders.extend(placeholder.map(str::to_owned));
            // The cursor blinks.
            if self.placeholders.contains(placeholder.unwrap_or(row)) {
                own.push(vec![row]);
            }
        }
        if *stage < Stage::InTurn {
            let screen = signatures.read(text.to_owned()).screen;
            own.extend((screen != Screen::Question).then_some(regions.dialog));
            if *stage == Stage::Fresh && screen != Screen::ProjectPicker {
                own.extend([regions.page, regions.panel]);
            }
        }

        let words = if *stage == Stage::InTurn {
            Words::Ordinary
        } else {
            Words::WithNames
        };
        for rows in own {
            self.private.keep_others(text, &rows, words, &mut kept);
        }
        let boxed: Vec<_> = regions.boxed.iter().map(|row| span(text, row)).collect();
        apply(text, &kept, |place| {
            if boxed.iter().any(|row| row.contains(&place)) {
                BOXED_LETTER
            } else {
                MASKED_LETTER
            }
        })
    }
}
