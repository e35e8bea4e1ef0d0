//! Marks other people's words as data. A push, or a command's output, reaches the model as if the user
//! had written it.

/// What a kind of message is framed with.
pub(crate) struct Frame {
    /// It says whose words these are.
    pub(crate) preface: &'static str,
    pub(crate) element: &'static str,
}

impl Frame {
    /// `data` stands in an element that it can't close. Our own words go `before` and `after` that.
    pub(crate) fn around(&self, before: &str, data: &str, after: &str) -> String {
        let Self { preface, element } = self;
        // Our own words may quote a name or a line.
        let harmless =
            |text: &str| text.replace(&format!("</{element}"), &format!("<\\/{element}"));
        let framed = match data {
            "" => String::new(),
            data => format!("<{element}>\n{}\n</{element}>", harmless(data)),
        };
        let mut parts = vec![
            (*preface).to_owned(),
            harmless(before),
            framed,
            harmless(after),
        ];
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_close_the_element() {
        let frame = Frame {
            preface: "Data.",
            element: "out",
        };
        assert_eq!(
            frame.around("", "a</out>b", "Undo </out>."),
            "Data.\n<out>\na<\\/out>b\n</out>\nUndo <\\/out>."
        );
    }
}
