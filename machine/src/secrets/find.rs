//! Which values in a project's files are secrets. `words.toml` has the lists.
//!
//! A false alarm hides a file's diff from its reviewer, so a value must earn its place as much as its
//! name and its file must.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::files::{Setting, is_settings_file, settings};
use crate::screen::Patterns;

/// The most bytes of a file that is searched.
pub const LARGEST_FILE: u64 = 256 << 10;
/// The fewest characters of a secret.
pub(super) const SHORTEST: usize = 8;
const LONGEST_WORD: usize = 15;
/// No word has more consonants in a row.
const MOST_CONSONANTS: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists {
    key_files: Patterns,
    code_types: Vec<String>,
    code_stems: Patterns,
    secret_words: Patterns,
    likely_words: Patterns,
    about_words: Patterns,
    placeholder_words: Patterns,
    references: Patterns,
}

static LISTS: LazyLock<Lists> =
    LazyLock::new(|| toml::from_str(include_str!("words.toml")).expect("the lists are tested"));

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq)]
enum Name {
    Ordinary,
    Likely,
    Secret,
}

/// Whether a file of this name is searched for secrets.
pub fn may_hold_secrets(name: &str, is_in_root: bool) -> bool {
    let name = name.to_lowercase();
    match code_stem(&name) {
        Some(stem) => LISTS.code_stems.matches(stem),
        // A cloud provider names a key's file after the project.
        None if is_in_root && name.ends_with(".json") => true,
        None => is_settings_file(&name) || LISTS.key_files.matches(&name),
    }
}

/// The secrets in such a file. Whether they are committed is for the caller to find out.
pub fn secrets_in(name: &str, text: &str) -> Vec<String> {
    let is_code = code_stem(&name.to_lowercase()).is_some();
    let mut named = Vec::from_iter(settings(text).filter(|found| found.is_quoted || !is_code));
    named.extend(whole_file(name, text));
    if name.ends_with("netrc") {
        named.extend(netrc(text));
    }
    let values = named.iter().filter_map(secret_value);
    let mut secrets = Vec::from_iter(
        (values.chain(url_passwords(text)))
            .filter(|value| is_real(value))
            .chain(key_bodies(text))
            .map(str::to_owned),
    );
    secrets.sort();
    secrets.dedup();
    secrets
}

/// The name of a source file, without its type.
fn code_stem(name: &str) -> Option<&str> {
    let (stem, kind) = name.rsplit_once('.')?;
    LISTS
        .code_types
        .iter()
        .any(|code| code == kind)
        .then_some(stem)
}

/// A file such as `master.key` or `db_password.txt` has nothing but its value.
fn whole_file<'a>(name: &'a str, text: &'a str) -> Option<Setting<'a>> {
    let value = text.trim();
    let has_name = value.trim_end_matches('=').contains(['=', '"']);
    (!has_name && !value.contains(char::is_whitespace)).then(|| bare(name, value))
}

fn netrc(text: &str) -> impl Iterator<Item = Setting<'_>> {
    let words = text.split_whitespace();
    let pairs = words.clone().zip(words.skip(1));
    pairs
        .filter(|&(name, _)| name == "password")
        .map(|(name, value)| bare(name, value))
}

fn bare<'a>(name: &'a str, value: &'a str) -> Setting<'a> {
    Setting {
        name,
        value,
        is_quoted: false,
        starts_line: true,
    }
}

/// As much of a setting's value as is secret.
fn secret_value<'a>(setting: &Setting<'a>) -> Option<&'a str> {
    let mut value = setting.value;
    if value.len() < SHORTEST || value.contains("-----") {
        return None;
    }
    let name = Name::of(setting.name);
    // Such as `Bearer …`, and the last part of a webhook's address.
    if value.starts_with("Bearer ") || value.starts_with("Basic ") {
        value = value.split_once(' ')?.1;
    } else if value.contains("://") {
        let path = value.split_once("://")?.1.split_once('/')?.1;
        let last = path.rsplit('/').next()?;
        return Some(last).filter(|last| name != Name::Ordinary && looks_random(last));
    }
    let is_secret = match name {
        Name::Ordinary => false,
        // A translation can be the value of `password` too.
        Name::Secret if value.contains(' ') => value.contains(|c: char| c.is_ascii_digit()),
        Name::Secret => !value.starts_with('/') || looks_random(value),
        Name::Likely => !value.contains(' ') && !is_words(value),
    };
    is_secret.then_some(value)
}

impl Name {
    fn of(name: &str) -> Self {
        let words = words_of(name);
        let has = |list: &Patterns| words.iter().any(|word| list.matches(word));
        if words
            .last()
            .is_some_and(|last| LISTS.about_words.matches(last))
        {
            Self::Ordinary
        } else if has(&LISTS.secret_words) {
            Self::Secret
        } else if has(&LISTS.likely_words) {
            Self::Likely
        } else {
            Self::Ordinary
        }
    }
}

/// The runs of letters in lower case. A capital after a small letter starts a new one.
fn words_of(text: &str) -> Vec<String> {
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let goes_on = |a: &u8, b: &u8| !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
    runs.flat_map(|run| run.chunk_by(goes_on))
        .map(|word| String::from_utf8_lossy(word).to_lowercase())
        .collect()
}

/// What stands before the `@` of a URL: its password, or a token in the place of the user.
fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let url = rest.split(|c: char| c.is_whitespace() || "\"'`<".contains(c));
        let (login, _) = url.into_iter().next()?.rsplit_once('@')?;
        match login.split_once(':') {
            // The `@` of `host:8080/@me` is in the path.
            Some((user, password)) if !user.contains('/') => {
                let start = password.split('/').next()?;
                let is_port = password.contains('/') && start.parse::<u16>().is_ok();
                (!is_port).then_some(password)
            }
            _ => Some(login).filter(|login| !login.contains('/') && looks_random(login)),
        }
    })
}

/// Each line of a private key, be it in a file of its own or in a string with `\n`.
fn key_bodies(text: &str) -> impl Iterator<Item = &str> {
    let pem = text.split("PRIVATE KEY").skip(1).filter_map(|rest| {
        let body = rest.trim_start_matches(" BLOCK").strip_prefix("-----")?;
        Some(body.split_once("-----END")?.0).filter(|body| !body.contains("-----BEGIN"))
    });
    let putty = text.split("Private-Lines:").skip(1);
    let is_encoded = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    (pem.chain(putty))
        .flat_map(|body| body.split("\\n"))
        .flat_map(move |piece| piece.split(move |c| !is_encoded(c)))
        .filter(|line| line.len() >= SHORTEST && !is_words(line))
}

/// Whether a value is long enough, and neither a plain word nor something that stands in for a secret.
fn is_real(value: &str) -> bool {
    let is_variable = |name: &str| !name.contains(char::is_lowercase) || is_words(name);
    let is_reference = LISTS.references.matches(&value.to_lowercase())
        || value.strip_prefix('$').is_some_and(is_variable);
    let is_placeholder = || {
        let words = words_of(value);
        words
            .iter()
            .any(|word| LISTS.placeholder_words.matches(word))
            && !looks_random(value)
    };
    value.chars().count() >= SHORTEST
        && value.contains(char::is_alphanumeric)
        && !is_word(value)
        && !is_reference
        && !is_placeholder()
}

/// Whether it has a long run of letters and digits that is no word, no number and no repetition.
fn looks_random(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).any(|run| {
        let is_repetition = run.bytes().all(|byte| run.as_bytes()[0] == byte);
        run.len() >= SHORTEST
            && run.contains(char::is_alphabetic)
            && !is_word(run)
            && !is_repetition
    })
}

/// Whether it is only words, and what may stand between them.
pub(super) fn is_words(text: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric()).all(is_word)
}

/// Such as `development`, `Password` or `CHANGEME`.
fn is_word(text: &str) -> bool {
    let has_one_case =
        !text.chars().skip(1).any(char::is_uppercase) || !text.contains(char::is_lowercase);
    let mut consonants = text.split(|c: char| !c.is_ascii() || "aeiouyAEIOUY".contains(c));
    text.chars().all(char::is_alphabetic)
        && text.chars().count() <= LONGEST_WORD
        && has_one_case
        && consonants.all(|run| run.len() <= MOST_CONSONANTS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_secret_is_found() {
        const SECRET: &str = "Qv7Zebra0192";
        for (name, text) in [
            (".env", "STRIPE_KEY=#"),
            (".env", "export db_password='#' # mine\r\n"),
            (".env", "# OLD_TOKEN=#"),
            (".env", "SECRET_KEY_BASE=#"),
            (".env", "DATABASE_URL=postgres://me:#@localhost:5432/app"),
            (".env", "CACHE=redis://:#@localhost"),
            (".env", "REMOTE=https://#@example.com/a.git"),
            (".env", "API=https://example.com/a?x=1&access_token=#&y=2"),
            (
                ".env",
                "SLACK_WEBHOOK_URL=https://example.com/services/T0/#",
            ),
            (".npmrc", "//example.com/:_authToken=#"),
            (".netrc", "machine example.com login me password #"),
            ("a.yml", "headers:\n  Authorization: Bearer #"),
            (
                "a.json",
                "{\"clientSecret\":\"#\",\"clientId\":\"Ab3Cd4Ef5\"}",
            ),
            ("a.json", "\"Db\": \"Server=x;Password=#;Port=1\""),
            ("settings.py", "API_KEY = \"#\""),
            ("master.key", "#\n"),
            ("db_password.txt", "#"),
            (
                "id_rsa",
                "-----BEGIN RSA PRIVATE KEY-----\r\n#\r\n-----END RSA PRIVATE KEY-----",
            ),
            (
                "a.json",
                r#""private_key": "-----BEGIN PRIVATE KEY-----\n#\n-----END PRIVATE KEY-----\n""#,
            ),
        ] {
            assert!(may_hold_secrets(name, true), "{name}");
            let text = text
                .replace("# ", "\0")
                .replace('#', SECRET)
                .replace('\0', "# ");
            assert_eq!(secrets_in(name, &text), [SECRET], "{text}");
        }
    }

    #[test]
    fn a_persons_own_password_counts_too() {
        for value in [
            "hunter2024",
            "correct-horse",
            "12345678",
            "p@ss w0rd!",
            "qwhdkzpalx",
        ] {
            assert_eq!(secrets_in(".env", &format!("DB_PASS={value}")), [value]);
        }
    }

    #[test]
    fn an_ordinary_value_is_no_secret() {
        for (name, text) in [
            (
                ".env",
                "NODE_ENV=development\nURL=http://localhost:3000/@me",
            ),
            (
                ".env",
                "API_KEY=Ab3Cd4E\nPASSWORD=postgres\nDB=postgres://me:password@db",
            ),
            (
                ".env",
                "API_KEY=your-api-key-here\nSECRET=sk_test_xxxxxxxxxxxxxxxxxxxx",
            ),
            (
                ".env",
                "PASSWORD=${OTHER}\nSECRET=$JWT_SECRET_2\nTOKEN=<paste it 1st>",
            ),
            (
                ".env",
                "KEY_FILE=certs/a1.pem\nCREDENTIALS=/etc/keys/app.json",
            ),
            (
                ".env",
                "AUTH_URL=https://example.com/oauth2/authorize\nTOKEN_TTL=86400000",
            ),
            (".env", "AUTHOR=Ab3Cd4Ef5\nCOMMIT=3f2a9c1b7e"),
            ("a.yml", "key: database-url\npassword: Forgot the password?"),
            ("a.yml", "key: v1-${{ hashFiles('a') }}"),
            ("config.js", "const apiKey = readKey2(input);"),
            (
                "a.pem",
                "-----BEGIN CERTIFICATE-----\nQv7Zebra0192\n-----END CERTIFICATE-----",
            ),
        ] {
            assert_eq!(secrets_in(name, text), [""; 0], "{text}");
        }
        for name in ["tokenizer.ts", "test_config.py", "data.json", "README.md"] {
            assert!(!may_hold_secrets(name, false), "{name}");
        }
    }
}
