//! Lays a job out as one web page, around the question whether its work is kept.
//!
//! The page is one file that makes no request. All but the playing of the terminal and the search is
//! plain HTML, so it reads without scripts. The scripts put text into the document with `textContent`
//! only.
//!
//! | File | Part |
//! |---|---|
//! | `outcome.rs`, `markdown.rs` | How it ended, what to do with the work, and the answer |
//! | `changes.rs`, `hunks.rs` | The whole change, file by file |
//! | `steps.rs` | What the agent did |
//! | `trace.rs`, `trace.js`, `film.js` | The terminal at any moment, with the timeline |
//! | `search.js` | The search of all those |

mod changes;
mod hunks;
mod markdown;
mod outcome;
mod steps;
mod trace;

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use machine::text::inert;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use replay::Film;
use sha2::{Digest, Sha256};

use super::FullResult;
use super::card::Tone;
use crate::jobs::Excerpt;

/// Each imports only from those before it.
const SCRIPTS: [&str; 3] = [
    include_str!("film.js"),
    include_str!("trace.js"),
    include_str!("search.js"),
];
const STYLES: [&str; 3] = [
    include_str!("page.css"),
    include_str!("changes.css"),
    include_str!("trace.css"),
];

const REDACTED: &str = "This page is redacted. It has freebuff's own wording, and only the shape of all \
                        other text: of the prompt, the answer, the commands and the files' names.";

/// All that a page shows.
pub(crate) struct Page {
    pub(crate) result: FullResult,
    pub(crate) changes: Changes,
    /// There is none once the frames are pruned.
    pub(crate) film: Option<Film>,
}

/// A job's whole change.
pub(crate) struct Changes {
    pub(crate) excerpt: Excerpt,
    /// Why it has no diffs, if it hasn't.
    pub(crate) lack: Option<String>,
    /// Whose edits it has, and whose it leaves out.
    pub(crate) scope: Vec<String>,
}

impl Page {
    /// It is written in pure ASCII, so that it survives a shell that changes its encoding.
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let html = inert(&self.document().into_string());
        for part in html.split_inclusive(|c: char| !c.is_ascii()) {
            match part.char_indices().next_back() {
                Some((end, last)) if !last.is_ascii() => {
                    write!(out, "{}&#{};", &part[..end], u32::from(last))?;
                }
                _ => out.write_all(part.as_bytes())?,
            }
        }
        writeln!(out)
    }

    fn document(&self) -> Markup {
        let result = &self.result;
        let script = script();
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(policy(&script));
                    link rel="icon" href="data:,";
                    title { (result.id.with_noun()) ": " (result.title) }
                    style { (PreEscaped(STYLES.concat())) }
                }
                body {
                    div #review {
                        (outcome::heading(self))
                        (self.navigation())
                        main {
                            @if result.is_redacted { p .notice #redacted { (REDACTED) } }
                            (outcome::section(self))
                            (changes::section(self))
                            (steps::section(self))
                        }
                    }
                    (trace::section(self))
                    script type="module" { (PreEscaped(&script)) }
                }
            }
        }
    }

    fn navigation(&self) -> Markup {
        html! {
            nav {
                a href="#outcome" { "Outcome" }
                a href="#changes" { "Changes " small { (self.changes.excerpt.totals().files) } }
                a href="#steps" { "Steps " small { (self.result.steps.len()) } }
                a href="#terminal" { "Terminal" }
                div #finder hidden {
                    input #search type="search" placeholder="Search ( / )" aria-label="Search";
                    div #found role="status" hidden {}
                }
            }
        }
    }
}

/// All scripts as one module, which then needs no imports.
fn script() -> String {
    let lines = SCRIPTS.iter().flat_map(|script| script.lines());
    let kept = lines.filter(|line| !line.starts_with("import "));
    kept.flat_map(|line| [line, "\n"]).collect()
}

/// Nothing can be fetched, and no other script can run.
fn policy(script: &str) -> String {
    let hash = BASE64_STANDARD.encode(Sha256::digest(script));
    format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; \
         style-src 'unsafe-inline'; script-src 'sha256-{hash}'"
    )
}

/// The class that gives a tone its colour.
fn mood(tone: Tone) -> &'static str {
    match tone {
        Tone::Success => "good",
        Tone::Warning => "warn",
        Tone::Error => "bad",
        Tone::Text | Tone::Muted | Tone::Accent => "plain",
    }
}

/// Our own words, with what stands between backticks as code.
fn prose(text: &str) -> Markup {
    let parts = Vec::from_iter(text.split('`'));
    // An odd backtick is somebody else's, and then there is no telling which are ours.
    if parts.len() % 2 == 0 {
        return html! { (text) };
    }
    html! {
        @for (place, part) in parts.iter().enumerate() {
            @if place % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
