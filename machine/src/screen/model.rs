//! Whether the model that a screen names is the one that an id names.

/// What Enter would do to the model, on a screen that starts an hour.
#[derive(Debug, PartialEq)]
pub(crate) enum Offer {
    /// It keeps the model that the user saved.
    Saved,
    /// It would choose the model of this name.
    Other(String),
    /// The screen doesn't show which it would choose.
    Unreadable,
}

/// `MiMo 2.5` is `mimo/mimo-v2.5`, and not `mimo/mimo-v2.5-pro`. A name may end in a date.
pub(super) fn is_name_of(name: &str, id: &str) -> bool {
    let name = words(name);
    let id = words(id.rsplit('/').next().unwrap_or(id));
    name.strip_prefix(id.as_slice())
        .is_some_and(|rest| rest.iter().all(|word| word.contains('/')))
}

fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let is_number = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
    let words = text.split([' ', '-', '_']).filter(|word| !word.is_empty());
    words
        .map(|word| {
            word.strip_prefix('v')
                .filter(is_number)
                .unwrap_or(word)
                .to_owned()
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_fits_only_its_own_id() {
        let models = [
            ("DeepSeek V4 Flash 07/31", "deepseek/deepseek-v4-flash"),
            ("DeepSeek V4.1 Flash", "deepseek/deepseek-v4.1-flash"),
            ("DeepSeek V4 Pro", "deepseek/deepseek-v4-pro"),
            ("MiMo 2.5", "mimo/mimo-v2.5"),
            ("MiMo 2.5 Pro", "mimo/mimo-v2.5-pro"),
            ("GPT-5.6 Luna", "openai/gpt-5.6-luna"),
            ("MiniMax M3", "minimax/minimax-m3"),
        ];
        for (name, own) in models {
            for (_, id) in models {
                assert_eq!(is_name_of(name, id), id == own, "{name} and {id}");
            }
        }
    }
}
