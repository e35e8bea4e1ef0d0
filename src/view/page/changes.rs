//! The whole change: a list of the files, and one diff for each.

use machine::files::Author;
use machine::text::label;
use maud::{Markup, html};

use super::hunks::hunks;
use super::{Page, prose};
use crate::jobs::{Excerpt, ShownFile};
use crate::text::count;

const UNSURE: &str = "It changed while a command was running, so the edit may be yours. An undo asks \
                      before it takes it.";

pub(super) fn section(page: &Page) -> Markup {
    let changes = &page.changes;
    let Excerpt { files, .. } = &changes.excerpt;
    // Generated files go last, with the numbers that they have among all.
    let mut files = Vec::from_iter(files.iter().zip(1..));
    files.sort_by_key(|(file, _)| file.is_generated);
    let has_unsure = files.iter().any(|(file, _)| file.is_unsure);
    html! {
        section #changes {
            h2 { "Changes" }
            @if let Some(lack) = &changes.lack { p .notice #lack { (prose(lack)) } }
            @if files.is_empty() && changes.lack.is_none() { p { "It changed no files." } }
            @for note in &changes.scope { p .note.text { (prose(note)) } }
            @if has_unsure { p .note { b .badge.warn { "unsure" } " " (UNSURE) } }
            div .files {
                ol #files {
                    @for (file, number) in &files {
                        li { a href={ "#file-" (number) } { (caption(file)) } }
                    }
                }
                div {
                    @for (shown, number) in &files {
                        (file(shown, &format!("file-{number}"), "", !shown.is_generated))
                    }
                    (unlisted(&changes.excerpt))
                }
            }
        }
    }
}

/// One file with its diff. `place` says where in the page it is, before its name.
pub(super) fn file(file: &ShownFile, id: &str, place: &str, is_open: bool) -> Markup {
    let place = format!("{place}{}", label(&file.diff.change.path));
    html! {
        @if file.hunks.text.is_empty() && !file.hunks.is_cut {
            div .file id=(id) data-place=(place) { p { (caption(file)) } }
        } @else {
            details .file id=(id) data-place=(place) open[is_open] {
                summary { (caption(file)) } "\n"
                (hunks(&file.hunks.text))
                @if file.hunks.is_cut {
                    p .notice { "This diff is cut. " code { "pi-freebuff diff" } " has all of it." }
                }
            }
        }
    }
}

pub(super) fn unlisted(excerpt: &Excerpt) -> Markup {
    let rest = excerpt.unlisted;
    html! {
        @if rest.files > 0 {
            p .notice {
                "Not listed: " (count(rest.files, "more file")) ", " (counts(rest.added, rest.removed)) ". "
                code { "pi-freebuff diff --stat" } " lists them."
            }
        }
    }
}

pub(super) fn counts(added: u64, removed: u64) -> Markup {
    html! { span .counts { ins { "+" (added) } " " del { "-" (removed) } } }
}

fn caption(file: &ShownFile) -> Markup {
    let diff = &file.diff;
    let kind = match diff.renamed_from() {
        Some(_) => "renamed".to_owned(),
        None => diff.change.change.to_string(),
    };
    let modes = diff.patch().and_then(|patch| patch.mode_change());
    html! {
        span .kind.(kind) title=(kind) { (kind) } " "
        span .path {
            @if let Some(old_path) = diff.renamed_from() { span .from { (label(old_path)) " → " } }
            (label(&diff.change.path))
        } " "
        span .marks {
            @if let Some((old, new)) = modes { b .badge { "mode " (old) " → " (new) } " " }
            @if file.is_generated { b .badge { "generated" } " " }
            @if file.is_unsure { b .badge.warn title=(UNSURE) { "unsure" } " " }
            @match diff.change.by {
                Author::Other => b .badge { "by someone else" },
                // Without its text, there is no telling what an undo would do.
                Author::Command if diff.patch().is_none() => b .badge { "during a command" },
                _ => {}
            } " "
            @match diff.lines() {
                Some((0, 0)) => {}
                Some((added, removed)) => (counts(added.into(), removed.into())),
                None => b .badge { (diff.change.extent()) },
            }
        }
    }
}
