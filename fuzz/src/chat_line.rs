//! Whatever a chat-log line is reduced to must read back from the log unchanged. Nor may the same bytes
//! trip up the search for secrets, as a file or as terminal output.

#![no_main]

use machine::chat::{ChatLine, ToolUse};
use machine::evidence::Runs;
use machine::secrets::{Censor, Secrets, secrets_in};
use machine::text::inert;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut secrets = Secrets::default();
    for line in bytes
        .split(|&byte| byte == b'\n')
        .filter_map(|raw| ChatLine::reduce(raw, &mut secrets))
    {
        check_runs(&line);
        let stored = serde_json::to_string(&line).expect("it is plain data");
        assert_eq!(serde_json::from_str::<ChatLine>(&stored).ok(), Some(line));
    }
    ToolUse::read(bytes);
    // The rest is many times slower, and would leave little time for the lines that are whole.
    if bytes.starts_with(b"{") {
        return;
    }
    let output = String::from_utf8_lossy(bytes);
    let is_committed = std::sync::Arc::new(|_: &str| false);
    secrets.learn([(secrets_in(".env", &output), is_committed as _)]);
    Censor::default().pass(&output, &secrets);
});

/// Only a failure has output, which is short and inert. Only an exit code of 0 is shown as a success.
fn check_runs(line: &ChatLine) {
    let mut runs = Runs::default();
    runs.extend(line.runs.clone());
    assert!(runs.failing().iter().all(|run| run.has_failed()));
    for run in runs.all() {
        assert!(run.mark().is_some() || run.exit_code == Some(0));
        assert!(
            runs.contradiction_of(&run.command)
                .is_none_or(|last| last.has_failed())
        );
        if let Some(output) = &run.output {
            assert!(run.has_failed() && output.len() <= 4096);
            assert_eq!(inert(output), *output);
        }
    }
}
