//! Tells a person's keys from what a terminal sends by itself, and what they have typed.

use vte::{Params, Parser, Perform};

const ESC: u8 = 0x1b;

/// Reads a terminal's input. A reply to a query, a focus report or a mouse report is not typing,
/// even when it is split between two reads.
#[derive(Default)]
pub(crate) struct Typing {
    parser: Parser,
    keys: Keys,
}

#[derive(Default)]
struct Keys {
    seen: bool,
    text: String,
    /// How many characters of an old-style mouse report are still to come.
    coordinates: u8,
    /// The first half of a character that takes two numbers.
    surrogate: Option<u16>,
    /// Reads the characters that came as presses of no key.
    keyless: Option<Box<Typing>>,
}

impl Typing {
    /// The characters in this read, if it holds a key or a paste. A key such as an arrow has none.
    pub(crate) fn read(&mut self, read: &[u8]) -> Option<String> {
        // Esc, or Alt with a key, would otherwise open a sequence that swallows the next keys.
        if matches!(read, [ESC] | [ESC, b' '..=b'Z' | b']'..=0x7f]) {
            return Some(String::new());
        }
        self.parse(read)
    }

    fn parse(&mut self, bytes: &[u8]) -> Option<String> {
        self.parser.advance(&mut self.keys, bytes);
        let text = std::mem::take(&mut self.keys.text);
        std::mem::take(&mut self.keys.seen).then_some(text)
    }
}

impl Keys {
    /// A key that came as a number. One that writes nothing has 0.
    fn press(&mut self, character: u16) {
        self.seen = true;
        let character = self.decode(character);
        self.text.extend(character);
    }

    /// Some Windows consoles pass on a mouse report or a paste as one press for each character, with
    /// no virtual key. Those characters are a terminal's input again.
    fn press_no_key(&mut self, character: u16) {
        let Some(character) = self.decode(character) else {
            return;
        };
        let keyless = self.keyless.get_or_insert_default();
        if let Some(text) = keyless.parse(character.to_string().as_bytes()) {
            self.seen = true;
            self.text += &text;
        }
    }

    /// The character that this unit of UTF-16 completes.
    fn decode(&mut self, unit: u16) -> Option<char> {
        let units = self.surrogate.take().into_iter().chain([unit]);
        let character = char::decode_utf16(units).last()?.ok();
        self.surrogate = character.is_none().then_some(unit);
        character.filter(|&c| c != '\0')
    }
}

impl Perform for Keys {
    fn print(&mut self, c: char) {
        if self.coordinates == 0 {
            self.seen = true;
            self.text.push(c);
        }
        self.coordinates = self.coordinates.saturating_sub(1);
    }

    fn execute(&mut self, byte: u8) {
        self.print(byte.into());
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, byte: u8) {
        self.seen |= byte != b'\\';
    }

    fn csi_dispatch(&mut self, params: &Params, markers: &[u8], _: bool, action: char) {
        let field = |place| params.iter().nth(place).map_or(0, |param| param[0]);
        match (markers, action) {
            ([], 'M') if params.iter().all(|param| param == [0]) => self.coordinates = 3,
            // ConPTY has a terminal report each key's way down and up, as its virtual key, scan code,
            // character and direction.
            ([], '_') if field(3) == 1 && field(0) == 0 => self.press_no_key(field(2)),
            ([], '_') if field(3) == 1 && !is_modifier(field(0)) => self.press(field(2)),
            ([], '_') => {}
            // kitty's way and xterm's, for programs that ask to be told of modifiers.
            ([], 'u') => self.press(field(0)),
            ([], '~') if field(0) == 27 => self.press(field(2)),
            // The cursor, the status, the window, the focus and the mouse.
            ([], 'R' | 'n' | 't' | 'I' | 'O' | 'M') | ([_, ..], _) => {}
            ([], _) => self.seen = true,
        }
    }
}

/// Whether a virtual key of Windows' is a modifier. One alone is how Alt-Tab starts.
fn is_modifier(key: u16) -> bool {
    // Shift, Ctrl and Alt; Caps Lock; the Windows keys; the other locks; the left and right
    // modifiers.
    matches!(key, 0x10..=0x12 | 0x14 | 0x5b | 0x5c | 0x90 | 0x91 | 0xa0..=0xa5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_typing() {
        let mut typing = Typing::default();
        let keys = [
            "a",
            "中",
            "\r",
            "\x03",
            "\x7f",
            "\x1b",
            "\x1b]",
            "b",
            "\x1b[A",
            "\x1bOP",
            "\x1b[3~",
            "\x1b[97;5u",
            "\x1b[200~text\x1b[201~",
            "\x1b[65;30;97;1;0;1_",
            "\x1b[Ix",
            "\x1b[M !!x",
        ];
        for key in keys {
            assert!(typing.read(key.as_bytes()).is_some(), "{key:?}");
        }
    }

    #[test]
    fn each_encoding_gives_its_characters() {
        let mut typing = Typing::default();
        let reads = [
            "a\x1b[D\x1b[200~é\x1b[201~\x7f",
            "\x1b[16;42;0;1;16;1_\x1b[66;48;66;1;16;1_\x1b[66;48;6",
            "6;0;16;1_\x1b[37;75;0;1;0;1_\x1b[8;14;8;1;0;1_",
            "\x1b[99;1u\x1b[27;2;68~",
        ];
        let typed = reads.map(|read| typing.read(read.as_bytes()).unwrap());
        assert_eq!(typed, ["aé\x7f", "B", "\x08", "cD"]);
    }

    #[test]
    fn replies_and_reports_are_not() {
        let mut typing = Typing::default();
        let reads = [
            "\x1b[3;5R",
            // Alt-Tab away and back, a bare Shift, and the release of a letter.
            "\x1b[18;56;0;1;2;1_\x1b[O",
            "\x1b[I\x1b[18;56;0;0;0;1_\x1b[9;15;9;0;0;1_",
            "\x1b[16;42;0;1;16;1_",
            "\x1b[65;30;97;0;0;1_",
            "\x1b[?62;22c",
            "\x1b[>1;10;0c",
            "\x1b[?2026;2$y",
            "\x1b[?1u",
            "\x1b[?997;1n",
            "\x1b[6;20;10t",
            "\x1b[I",
            "\x1b[O",
            "\x1b[<0;3;4M",
            "\x1b[<0;3;4m",
            "\x1b[M !!",
            "\x1b]11;rgb:0000/0000/0000\x07",
            "\x1bP>|tmux 3.3a\x1b\\",
            "\x1b_Gi=1;OK\x1b\\",
            "\x1b]10;rgb:ff",
            "ff/ffff/ffff\x1b\\",
            "\x1b[",
            "1;1R",
        ];
        for read in reads {
            assert_eq!(typing.read(read.as_bytes()), None, "{read:?}");
        }
    }

    #[test]
    fn presses_of_no_key_are_read_for_what_they_spell() {
        let mut typing = Typing::default();
        let mut read = |text: &str| {
            let presses = text
                .encode_utf16()
                .map(|unit| format!("\x1b[0;0;{unit};1;0;1_"));
            let reads = presses.filter_map(|press| typing.read(press.as_bytes()));
            reads.reduce(|all, more| all + &more)
        };
        for report in ["\x1b[<35;10;4M", "\x1b[M !!", "\x1b[I", "\x1b[3;5R"] {
            assert_eq!(read(report), None, "{report:?}");
        }
        assert_eq!(read("\x1b[200~é😀\x1b[201~").unwrap(), "é😀");
    }
}
