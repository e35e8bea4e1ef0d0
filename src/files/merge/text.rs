//! The three-way merge of lines. As in git, changes that overlap or touch are a conflict.

use std::ops::Range;

use bstr::ByteSlice;
use imara_diff::{Algorithm, Diff, Hunk, Interner, NoSliderHeuristic, Token};

/// The line that opens a marked conflict.
pub(super) const CONFLICT_MARKER: &str = "<<<<<<< ours";

/// A merged text.
#[derive(Debug, Default, PartialEq)]
pub struct MergedText {
    /// The lines of both sides.
    pub bytes: Vec<u8>,
    /// If so, they are between markers in `bytes`.
    pub(super) has_conflicts: bool,
}

/// Lays the changes of both sides on `base`.
pub fn merge_text(base: &[u8], ours: &[u8], theirs: &[u8]) -> MergedText {
    let mut interner = Interner::new_for_token_source(&base, &ours);
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let lines = text.lines_with_terminator();
        Vec::from_iter(lines.map(|line| interner.intern(line)))
    });
    let side = |lines| Side::new(&base, lines, interner.num_tokens());
    let (mut ours, mut theirs) = rayon::join(|| side(&ours), || side(&theirs));

    let mut output = Output {
        interner: &interner,
        text: MergedText::default(),
    };
    let mut done = 0;
    while let Some(changed) = next_change(&ours, &theirs) {
        output.lines(&base[done..changed.start]);
        done = changed.end;
        match (ours.take(&changed), theirs.take(&changed)) {
            (Some(ours), Some(theirs)) if ours != theirs => {
                output.conflict(ours, &base[changed], theirs);
            }
            (ours, theirs) => output.lines(ours.or(theirs).unwrap_or_default()),
        }
    }
    output.lines(&base[done..]);
    output.text
}

/// The next lines of the base that either side has changed, with all changes that touch them.
fn next_change(ours: &Side<'_>, theirs: &Side<'_>) -> Option<Range<usize>> {
    let mut sides = [ours, theirs].map(|side| side.remaining().iter().peekable());
    let firsts = sides.iter_mut().filter_map(|hunks| hunks.peek());
    let start = firsts.map(|hunk| hunk.before.start).min()?;
    let mut end = start;
    while let Some(touching) = sides
        .iter_mut()
        .find_map(|hunks| hunks.next_if(|hunk| hunk.before.start <= end))
    {
        end = end.max(touching.before.end);
    }
    Some(start as usize..end as usize)
}

/// One side's lines, and how they differ from the base.
struct Side<'a> {
    lines: &'a [Token],
    hunks: Vec<Hunk>,
    /// How many of the hunks are merged.
    taken: usize,
}

impl<'a> Side<'a> {
    fn new(base: &[Token], lines: &'a [Token], distinct_lines: u32) -> Self {
        let mut diff = Diff::default();
        // Histogram would be quadratic where many changes are spread evenly.
        diff.compute_with(Algorithm::Myers, base, lines, distinct_lines);
        // Among equal lines, both sides must put the same change in the same place.
        diff.postprocess_with(base, lines, NoSliderHeuristic);
        Self {
            lines,
            hunks: diff.hunks().collect(),
            taken: 0,
        }
    }

    fn remaining(&self) -> &[Hunk] {
        &self.hunks[self.taken..]
    }

    /// What it has in place of the base's `changed` lines, unless it has left those alone.
    fn take(&mut self, changed: &Range<usize>) -> Option<&'a [Token]> {
        let is_inside = |hunk: &&Hunk| hunk.before.end as usize <= changed.end;
        let count = self.remaining().iter().take_while(is_inside).count();
        let hunks = &self.remaining()[..count];
        let (first, last) = hunks.first().zip(hunks.last())?;
        let unchanged_above = first.before.start as usize - changed.start;
        let unchanged_below = changed.end - last.before.end as usize;
        let start = first.after.start as usize - unchanged_above;
        let end = last.after.end as usize + unchanged_below;
        self.taken += count;
        Some(&self.lines[start..end])
    }
}

struct Output<'a> {
    interner: &'a Interner<&'a [u8]>,
    text: MergedText,
}

impl Output<'_> {
    fn lines(&mut self, lines: &[Token]) {
        for &line in lines {
            self.text.bytes.extend_from_slice(self.interner[line]);
        }
    }

    fn conflict(&mut self, ours: &[Token], base: &[Token], theirs: &[Token]) {
        self.text.has_conflicts = true;
        self.marker(CONFLICT_MARKER);
        self.lines(ours);
        self.marker("||||||| original");
        self.lines(base);
        self.marker("=======");
        self.lines(theirs);
        self.marker(">>>>>>> theirs");
    }

    fn marker(&mut self, marker: &str) {
        let bytes = &mut self.text.bytes;
        // A file's last line may have no ending.
        if bytes.last().is_some_and(|&byte| byte != b'\n') {
            bytes.push(b'\n');
        }
        bytes.extend_from_slice(marker.as_bytes());
        bytes.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Each letter is a line. There is nothing after a conflict.
    fn merged(base: &str, ours: &str, theirs: &str) -> Option<String> {
        let [base, ours, theirs] = [base, ours, theirs]
            .map(|letters| Vec::from_iter(letters.bytes().flat_map(|letter| [letter, b'\n'])));
        let text = merge_text(&base, &ours, &theirs);
        (!text.has_conflicts).then(|| text.bytes.to_str_lossy().replace('\n', ""))
    }

    #[test]
    fn changes_that_are_apart_or_the_same_merge() {
        assert_eq!(merged("abc", "Xbc", "abY").unwrap(), "XbY");
        assert_eq!(merged("abc", "XYabc", "ab").unwrap(), "XYab");
        assert_eq!(merged("abcde", "aXcde", "aXcdeY").unwrap(), "aXcdeY");
        assert_eq!(merged("abbbcd", "abbcd", "XabbcY").unwrap(), "XabbcY");
        assert_eq!(merged("", "", "X").unwrap(), "X");
    }

    #[test]
    fn changes_that_overlap_or_touch_do_not() {
        assert_eq!(merged("abc", "aXc", "aYc"), None);
        assert_eq!(merged("abc", "Xbc", "aYc"), None);
        assert_eq!(merged("abc", "abcX", "abcY"), None);
        assert_eq!(merged("abcde", "ae", "abXde"), None);
    }

    #[test]
    fn each_marker_has_a_line_to_itself() {
        let text = merge_text(b"a\nb\nc", b"a\nb\nX", b"a\nY\nc");
        assert_eq!(
            text.bytes.as_bstr(),
            "a\n<<<<<<< ours\nb\nX\n||||||| original\nb\nc\n=======\nY\nc\n>>>>>>> theirs\n"
        );
    }

    #[test]
    fn random_changes_to_separate_lines_are_all_kept() {
        for seed in 0..500 {
            let mut rng = Rng::with_seed(seed);
            let [mut base, mut ours, mut theirs, mut both] = [const { String::new() }; 4];
            for number in 0..rng.usize(..30) {
                let old = format!("old {number}\n").repeat(rng.usize(..3));
                let new = format!("new {number}\n").repeat(rng.usize(..3));
                let (our_part, their_part) = rng
                    .choice([(&new, &old), (&old, &new), (&new, &new)])
                    .unwrap();
                base += &format!("{old}kept {number}\n");
                ours += &format!("{our_part}kept {number}\n");
                theirs += &format!("{their_part}kept {number}\n");
                both += &format!("{new}kept {number}\n");
            }
            let text = merge_text(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
            assert_eq!(text.bytes.as_bstr(), both, "seed {seed}");
        }
    }
}
