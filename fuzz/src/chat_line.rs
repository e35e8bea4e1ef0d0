//! Whatever a chat-log line is reduced to must read back from the log unchanged.

#![no_main]

use machine::chat::{Account, ChatLine};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut account = Account::default();
    for line in bytes
        .split(|&byte| byte == b'\n')
        .filter_map(|raw| ChatLine::reduce(raw, &mut account))
    {
        let stored = serde_json::to_string(&line).expect("it is plain data");
        assert_eq!(serde_json::from_str::<ChatLine>(&stored).ok(), Some(line));
    }
    let output = String::from_utf8_lossy(bytes).into_owned();
    assert_eq!(output.len(), account.blot(output.clone()).len());
});
