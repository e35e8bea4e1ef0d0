//! Names and their values in a file of settings, whatever its language.

/// One name with its value.
#[derive(Debug, PartialEq)]
pub struct Setting<'a> {
    /// Without its quotes.
    pub name: &'a str,
    /// Without its quotes, and without a comment behind it. It may be empty.
    pub value: &'a str,
    /// In code, only such a value is text.
    pub is_quoted: bool,
    /// Whether it is what its line is about, and not part of a value or of a comment.
    pub starts_line: bool,
}

const QUOTES: [char; 3] = ['"', '\'', '`'];
/// Where a value without quotes ends, if it is one of several on its line.
const VALUE_ENDS: [char; 11] = [' ', '\t', ';', '&', ',', '<', '}', ']', '"', '\'', '`'];

/// Each setting in lines such as `export A=1`, `a: 1`, `{"a": "1"}`, `<a>1</a>` and `define('A', '1')`.
/// Those inside a value count too, as in a connection string.
pub fn settings(text: &str) -> impl Iterator<Item = Setting<'_>> {
    text.lines().flat_map(|line| {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
        let names = line.split(move |c| !is_in_name(c));
        names
            .filter(|name| !name.is_empty())
            .filter_map(move |name| {
                let place = crate::text::span(line, name);
                setting(&line[..place.start], name, &line[place.end..])
            })
    })
}

fn setting<'a>(before: &str, name: &'a str, after: &'a str) -> Option<Setting<'a>> {
    let rest = behind_separator(before, after)?.trim_start();
    let opening = before.trim_matches(|c: char| c.is_whitespace() || "\"'-\u{feff}".contains(c));
    let starts_line = matches!(opening, "" | "export" | "set");
    let quoted = in_quotes(rest);
    let value = match quoted {
        Some(value) => value,
        None if starts_line => rest.split(" #").next()?.trim().trim_end_matches([',', ';']),
        None => rest.split(VALUE_ENDS).next()?,
    };
    Some(Setting {
        name,
        value,
        is_quoted: quoted.is_some(),
        starts_line,
    })
}

/// What follows the sign between a name and its value.
fn behind_separator<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let after = after.trim_start_matches(['"', '\'', ']']).trim_start();
    let is_argument = before.trim_end_matches(QUOTES).ends_with('(') && before.ends_with(QUOTES);
    let own_sign = match before.chars().next_back() {
        Some('<') => Some(">"),
        _ if is_argument => Some(","),
        // `<add key="A" value="1"/>`
        Some('"') => Some("value="),
        _ => None,
    };
    let mut signs = own_sign.into_iter().chain(["=>", ":=", "=", ":"]);
    signs.find_map(|sign| after.strip_prefix(sign))
}

/// The text up to the quote that closes the one with which `text` starts.
fn in_quotes(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| QUOTES.contains(c))?;
    let inside = &text[1..];
    let mut closings = inside.match_indices(quote).map(|(end, _)| &inside[..end]);
    closings.find(|value| !value.ends_with('\\'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_the_same_setting() {
        for line in [
            "KEY=a+b",
            "\u{feff}export KEY = \"a+b\" # a note\r",
            "  - KEY=a+b # a note",
            "KEY: 'a+b'",
            "{\"x\":1,\"KEY\":\"a+b\"}",
            "  'KEY' => 'a+b',",
            "env[\"KEY\"] = `a+b`;",
            "define( 'x', 1); define('KEY', 'a+b');",
            "<KEY>a+b</KEY>",
            "<add key=\"KEY\" value=\"a+b\" />",
            "DB=\"Server=x;KEY=a+b;Port=1\"",
            "# KEY=a+b",
        ] {
            let values = settings(line).filter(|setting| setting.name == "KEY");
            assert_eq!(
                Vec::from_iter(values.map(|found| found.value)),
                ["a+b"],
                "{line}"
            );
        }
    }

    #[test]
    fn a_value_that_has_its_line_to_itself_keeps_its_signs() {
        let value = |line| settings(line).next().unwrap().value;
        assert_eq!(value("KEY=a b&c#d;e"), "a b&c#d;e");
        assert_eq!(value(r#"KEY="a\"b" x"#), r#"a\"b"#);
    }
}
