//! Whatever a chat-log line is reduced to must read back from the log unchanged.

#![no_main]

use machine::chat::ChatLine;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(line) = ChatLine::reduce(bytes) {
        let stored = serde_json::to_string(&line).expect("it is plain data");
        assert_eq!(serde_json::from_str::<ChatLine>(&stored).ok(), Some(line));
    }
});
