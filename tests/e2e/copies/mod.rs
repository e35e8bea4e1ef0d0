//! Work in private copies, with commands. The tests for Unix have real ones, and real git.

#[cfg(unix)]
mod branch;
mod chains;
mod keeping;
mod morning;
mod original;
#[cfg(unix)]
mod working;

/// The lines 1 to 9, with other words in the place of some.
fn lines(changed: &[(u32, &str)]) -> String {
    let word = |number: u32| changed.iter().find(|(at, _)| *at == number);
    let line = |number| word(number).map_or(number.to_string(), |(_, word)| (*word).to_owned());
    (1..=9).map(|number| line(number) + "\n").collect()
}
