//! Keeps the account's email, id and token out of all that is stored, once a chat-log line has
//! named them.

const REDACTED: &str = "[redacted]";
/// A shorter text could be anything.
const SHORTEST: usize = 4;
/// On screen, where a chance match would cost a signature.
const SHORTEST_SHOWN: usize = 8;
const LONGEST: usize = 4096;
const MOST_SECRETS: usize = 16;

/// What an Instance's chat logs have given away so far. It is never stored.
#[derive(Default)]
pub struct Account {
    secrets: Vec<Secret>,
    /// The last characters that were drawn, in which a secret may have begun.
    drawn: String,
    escape: Escape,
}

#[derive(PartialEq)]
struct Secret {
    /// In lower case.
    text: String,
    is_token: bool,
}

/// How far the output is into a control sequence.
#[derive(Clone, Copy, Default, PartialEq)]
enum Escape {
    #[default]
    Outside,
    Begun,
    Parameters,
}

impl Account {
    pub(super) fn learn(&mut self, secret: &str, is_token: bool) {
        for spelling in [secret.to_owned(), secret.replace('@', "%40")] {
            let secret = Secret {
                text: spelling.to_ascii_lowercase(),
                is_token,
            };
            if (SHORTEST..=LONGEST).contains(&secret.text.len()) && !self.secrets.contains(&secret)
            {
                self.secrets.insert(0, secret);
                self.secrets.truncate(MOST_SECRETS);
            }
        }
    }

    /// `text` without any of the secrets.
    pub fn remove_from(&self, text: String) -> String {
        self.secrets.iter().fold(text, Secret::remove_from)
    }

    /// For a model's text. An email there is the project's, as in a list of authors, and the answer
    /// must stay true.
    pub(super) fn remove_tokens_from(&self, text: String) -> String {
        self.secrets
            .iter()
            .filter(|secret| secret.is_token)
            .fold(text, Secret::remove_from)
    }

    /// Terminal output with a star for each character of a secret, also one that is wrapped or
    /// changes its colour. Of one that began in an earlier read, only the rest can be hidden.
    pub fn blot(&mut self, mut output: String) -> String {
        let earlier = self.drawn.len();
        // Where in `output` each newly drawn character is.
        let mut places = Vec::new();
        for (place, byte) in output.bytes().enumerate() {
            self.escape = match (self.escape, byte) {
                (_, 0x1b) => Escape::Begun,
                (Escape::Begun, b'[') | (Escape::Parameters, b' '..=b'?') => Escape::Parameters,
                (Escape::Outside, b'!'..=b'~') => {
                    self.drawn.push(byte.to_ascii_lowercase().into());
                    places.push(place);
                    Escape::Outside
                }
                _ => Escape::Outside,
            };
        }

        let mut longest = 0;
        for Secret { text, .. } in self
            .secrets
            .iter()
            .filter(|secret| secret.text.len() >= SHORTEST_SHOWN)
        {
            longest = longest.max(text.len());
            for (start, _) in self.drawn.match_indices(text) {
                let end = start + text.len();
                for &place in &places[start.saturating_sub(earlier)..end.saturating_sub(earlier)] {
                    output.replace_range(place..=place, "*");
                }
            }
        }
        // Only so much can be the start of a secret that the next read ends.
        self.drawn.drain(..self.drawn.len().saturating_sub(longest));
        output
    }
}

impl Secret {
    fn remove_from(text: String, secret: &Self) -> String {
        let mut kept = String::new();
        let mut done = 0;
        for (start, found) in text.to_ascii_lowercase().match_indices(&secret.text) {
            kept.extend([&text[done..start], REDACTED]);
            done = start + found.len();
        }
        if done == 0 {
            text
        } else {
            kept + &text[done..]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn account() -> Account {
        let mut account = Account::default();
        account.learn("Me@example.com", false);
        account.learn("tok-hunter2", true);
        account.learn("a", false);
        account
    }

    #[test]
    fn a_secret_goes_in_any_case_and_from_a_link() {
        let said = "é ME@EXAMPLE.COM, a ?u=me%40example.com, tok-hunter2".to_owned();
        assert_eq!(
            account().remove_from(said.clone()),
            "é [redacted], a ?u=[redacted], [redacted]"
        );
        assert_eq!(
            account().remove_tokens_from(said),
            "é ME@EXAMPLE.COM, a ?u=me%40example.com, [redacted]"
        );
    }

    #[test]
    fn on_screen_it_goes_across_rows_colours_and_reads() {
        let mut account = account();
        let reads = [
            "a tok-\x1b[31mhun │\x1b[5;1H│ ter2 é",
            "me@ex\x1b[",
            "1mample.com b",
        ];
        assert_eq!(
            reads.map(|read| account.blot(read.to_owned())),
            [
                "a ****\x1b[31m*** │\x1b[5;1H│ **** é",
                "me@ex\x1b[",
                "1m********* b"
            ]
        );
    }
}
