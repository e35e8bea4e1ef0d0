//! As much of a shell's grammar as says whose exit code a line has.

use std::iter;

const LOOKUPS: &str = include_str!("lookups.txt");
/// These change where the output goes, and nothing about the outcome.
const REDIRECTIONS: [&str; 4] = ["2>&1", "2>/dev/null", ">/dev/null", "&>/dev/null"];

/// A line as the commands that it joins.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CommandLine<'a> {
    /// The words of each.
    commands: Vec<Vec<&'a str>>,
    /// The places of those that the line can't pass without, and whose failure it then shares.
    deciding: Vec<usize>,
}

/// What stands between a command and the next.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    /// `&&`.
    And,
    /// `|`.
    Pipe,
    /// `||`, `;`, `&` or a new line, after which the line goes on whatever has failed.
    Anyway,
}

impl<'a> CommandLine<'a> {
    pub(super) fn parse(mut rest: &'a str) -> Self {
        let mut line = Self {
            commands: Vec::new(),
            deciding: Vec::new(),
        };
        let mut before = Joint::Anyway;
        while !rest.is_empty() {
            let (command, joint, after) = first_command(rest);
            rest = after;
            let words = words_of(command);
            if words.is_empty() {
                continue;
            }
            match std::mem::replace(&mut before, joint) {
                Joint::And => {}
                Joint::Pipe => drop(line.deciding.pop()),
                Joint::Anyway => line.deciding.clear(),
            }
            line.deciding.push(line.commands.len());
            line.commands.push(words);
        }
        line
    }

    /// Whether its failure can only be that of a command which looks for something.
    pub(super) fn only_looks(&self) -> bool {
        self.deciding().all(|words| {
            let lookups = LOOKUPS.lines().filter(|line| !line.starts_with('#'));
            let mut lookups = lookups.map(|lookup| Vec::from_iter(lookup.split(' ')));
            lookups.any(|lookup| words.starts_with(&lookup))
        })
    }

    /// Whether it can't pass unless `other` would.
    pub(super) fn depends_on(&self, other: &Self) -> bool {
        let is_deciding = |wanted| self.deciding().any(|words| words == wanted);
        self.contains(other) && other.deciding().all(is_deciding)
    }

    /// Whether it has the commands of `other` in a row.
    pub(super) fn contains(&self, other: &Self) -> bool {
        let wanted = other.commands.as_slice();
        !wanted.is_empty() && self.commands.windows(wanted.len()).any(|row| row == wanted)
    }

    pub(super) fn ends_with(&self, other: &Self) -> bool {
        self.commands.ends_with(&other.commands)
    }

    fn deciding(&self) -> impl Iterator<Item = &Vec<&'a str>> {
        self.deciding.iter().map(|&place| &self.commands[place])
    }
}

/// The words that say which command it is, less the variables that are set for it.
fn words_of(command: &str) -> Vec<&str> {
    let words = command.split_whitespace();
    let mut words = Vec::from_iter(words.filter(|word| !REDIRECTIONS.contains(word)));
    let program = words.iter().position(|word| !word.contains('='));
    words.split_off(program.unwrap_or_default())
}

/// The text up to the first joint outside quotes, that joint, and what follows it.
fn first_command(line: &str) -> (&str, Joint, &str) {
    let mut quote = None;
    let mut chars = iter::zip(line.char_indices(), iter::once(' ').chain(line.chars()));
    while let Some(((at, c), previous)) = chars.next() {
        let rest = &line[at..];
        let (joint, length) = match (quote, c) {
            (Some(open), _) if c == open => {
                quote = None;
                continue;
            }
            (None | Some('"'), '\\') => {
                chars.next();
                continue;
            }
            (None, '\'' | '"') => {
                quote = Some(c);
                continue;
            }
            (Some(_), _) => continue,
            _ if rest.starts_with("&&") => (Joint::And, 2),
            _ if rest.starts_with("||") => (Joint::Anyway, 2),
            // These redirect.
            _ if matches!(previous, '>' | '<') || rest.starts_with("&>") => continue,
            (_, '|') => (Joint::Pipe, 1),
            (_, ';' | '&' | '\n') => (Joint::Anyway, 1),
            _ => continue,
        };
        return (&line[..at], joint, &rest[length..]);
    }
    (line, Joint::Anyway, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_only_looks_if_nothing_else_could_have_failed_it() {
        for line in [
            "grep -rn 'a && b' src",
            "cd src && rg \"x;\\\"y\" . 2>&1",
            "npm test | grep FAIL",
            "make; [ -f out ]\n",
            "git grep -n x &>/dev/null",
            "which pnpm || which yarn",
        ] {
            assert!(CommandLine::parse(line).only_looks(), "{line}");
        }
        for line in [
            "npm test && grep ok log",
            "grep -l x * | xargs eslint",
            "ls; npm test",
            "git commit -m 'grep | ls'",
            "grepper",
            "X=$(make)",
            "cat a &&\n make",
        ] {
            assert!(!CommandLine::parse(line).only_looks(), "{line}");
        }
    }
}
