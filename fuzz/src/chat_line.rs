//! Whatever a chat-log line is reduced to must read back from the log unchanged. Nor may the same bytes
//! trip up the search for secrets, as a file or as terminal output.

#![no_main]

use machine::chat::ChatLine;
use machine::secrets::{Censor, Secrets, secrets_in};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut secrets = Secrets::default();
    for line in bytes
        .split(|&byte| byte == b'\n')
        .filter_map(|raw| ChatLine::reduce(raw, &mut secrets))
    {
        let stored = serde_json::to_string(&line).expect("it is plain data");
        assert_eq!(serde_json::from_str::<ChatLine>(&stored).ok(), Some(line));
    }
    let output = String::from_utf8_lossy(bytes);
    let is_committed = std::sync::Arc::new(|_: &str| false);
    secrets.learn([(secrets_in(".env", &output), is_committed as _)]);
    Censor::default().pass(&output, &secrets);
});
