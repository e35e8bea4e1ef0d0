//! Screens in freebuff's layout, for the other tests to show.

const PLACEHOLDER: &str = "▍Enter a coding task or / for commands";
const USAGE: &str = " 34m left · 15.2K (1%)                                      ✕ End session";
const FOOTER: &str = " Some Model · ~/project · /model to change · Chat: New chat";

pub(crate) fn boxed(indent: usize, corners: [char; 4], title: &str, text: &str) -> String {
    let pad = " ".repeat(indent);
    let [a, b, c, d] = corners;
    let rows: String = text
        .lines()
        .map(|row| format!("{pad}│ {row:<140} │\n"))
        .collect();
    format!(
        "{pad}{a}{title:─^142}{b}\n{rows}{pad}{c}{}{d}\n",
        "─".repeat(142)
    )
}

pub(crate) const ROUND: [char; 4] = ['╭', '╮', '╰', '╯'];
pub(crate) const SQUARE: [char; 4] = ['┌', '┐', '└', '┘'];

/// The chat screen. `above` is the transcript and the status row.
pub(crate) fn chat(above: &str, composer: &str) -> String {
    format!(
        "{above}\n{}{FOOTER}",
        boxed(0, ROUND, "", &format!(" \n {composer}\n "))
    )
}

pub(crate) fn dialog(text: &str) -> String {
    format!("\n{}{FOOTER}", boxed(0, SQUARE, "", text))
}

pub(crate) fn page(text: &str) -> String {
    text.lines().map(|row| format!("\n{row:^160}")).collect()
}

pub(crate) fn welcome() -> String {
    chat(
        &boxed(1, SQUARE, "", "Your first message starts the session."),
        PLACEHOLDER,
    )
}

pub(crate) fn ready_below(transcript: &str) -> String {
    chat(&format!("{transcript}\n{USAGE}"), PLACEHOLDER)
}

pub(crate) fn ready() -> String {
    ready_below("")
}

pub(crate) fn lapsed() -> String {
    chat("  An earlier answer.", PLACEHOLDER)
}

pub(crate) fn draft(text: &str) -> String {
    chat(USAGE, &format!("{text}▍"))
}

pub(crate) fn attachment() -> String {
    chat(" 📋 Pasted text (2,001 chars)", PLACEHOLDER).replace(
        FOOTER,
        " │ ┌──────┐X\n │ │ 📄 2,001 chars │\n │ └──────┘\n ╰────────",
    )
}

pub(crate) fn status(transcript: &str, status: &str) -> String {
    chat(&format!("{transcript}\n {status}"), PLACEHOLDER)
}

pub(crate) fn working_below(transcript: &str) -> String {
    status(transcript, "thinking...          3s  ■ Esc")
}

pub(crate) fn working() -> String {
    working_below("")
}

pub(crate) fn waiting() -> String {
    status("", "high demand — in line, starting soon...")
}

pub(crate) fn error(message: &str) -> String {
    ready_below(&format!(
        "   The prompt\n\n{}{:>150}",
        boxed(2, ROUND, "", &format!("Error\n{message}")),
        "△▽"
    ))
}

pub(crate) fn take_over() -> String {
    dialog(
        "Your paid session is in use elsewhere. Take over to move it here.\nEnter: take over  Esc: back to draft",
    )
}

pub(crate) fn cost() -> String {
    dialog(
        "Big Model costs 15 Freebucks/hr. Uses 5 from your wallet.\nEnter: confirm and send  Esc: back to draft",
    )
}

pub(crate) fn blocked() -> String {
    dialog("Session limit reached.\nEnter: retry  Esc: back to draft")
}

pub(crate) fn session_ended() -> String {
    boxed(
        0,
        ROUND,
        "Session ended",
        "Press Enter to continue in a new session",
    )
}

pub(crate) fn question() -> String {
    let form = "Close ✕\n▼ Which database?\n  ○ SQLite\n  ○ Postgres\n│  Submit  │    ↑↓ navigate • Enter select";
    boxed(0, ROUND, " Some questions for you ", form)
}

pub(crate) fn landing() -> String {
    page("Start coding for free   3 day streak")
}

/// The model picker, with its focus on the last of `models`.
pub(crate) fn picker(models: &[&str]) -> String {
    let row = |(place, name): (usize, &&str)| {
        let focus = if place + 1 == models.len() {
            '›'
        } else {
            ' '
        };
        boxed(
            8,
            SQUARE,
            if place == 0 { " RECOMMENDED " } else { "" },
            &format!("{focus} {name}   Balanced"),
        )
    };
    format!(
        "{}\n{}",
        landing(),
        models.iter().enumerate().map(row).collect::<String>()
    )
}

/// freebuff 0.0.150 draws an ad between the status row and the composer.
pub(crate) fn over_an_ad(status: &str) -> String {
    let ad = boxed(1, ROUND, "", &format!("{:<138}Ad\nLearn more", "Buy this"));
    chat(
        &format!("  Looking.\n {status}\n{}", ad.trim_end()),
        PLACEHOLDER,
    )
}

pub(crate) fn login() -> String {
    page("Press ENTER to login...")
}

pub(crate) fn superseded() -> String {
    page("Another freebuff instance took over this account.")
}

pub(crate) fn trust() -> String {
    "freebuff found agent files in this repository it has not run before:\n  a.ts\nLoad and run these? [y/N] "
        .to_owned()
}

pub(crate) fn update(version: u32) -> String {
    format!("Update available: 0.2.1 → 0.2.{version}\nDownload complete! Starting Freebuff...")
}

/// One synchronized frame that replaces the screen with `text`.
pub(crate) fn frame(text: &str) -> String {
    format!(
        "\x1b[?2026h\x1b[2J\x1b[H{}\x1b[?2026l",
        text.replace('\n', "\r\n")
    )
}
