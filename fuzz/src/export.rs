//! No export may panic or hang a replay, whether its hashes are wrong or were made to fit.

#![no_main]

use std::io::Cursor;

use machine::task::Task;
use replay::{Recording, compare};
use serde_json::{Value, json};
use store::Chain;

// The emulator recovers from its own panics, so only one that gets out counts.
libfuzzer_sys::fuzz_target!(init: std::panic::set_hook(Box::new(|_| {})), |bytes: &[u8]| {
    for export in [Some(bytes.to_vec()), with_fitting_hashes(bytes)].into_iter().flatten() {
        let recording = Recording::from_export(String::new(), Cursor::new(export));
        drop(recording.and_then(|recording| compare::<Task>(recording, |_| {})));
    }
});

fn with_fitting_hashes(export: &[u8]) -> Option<Vec<u8>> {
    let mut lines = export
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let heading = lines.next()?;
    let mut chain = Chain::new(&serde_json::from_value(heading["stream"].clone()).ok()?);

    let mut fitted = format!("{heading}\n");
    for line in lines {
        let Ok((at, kind)) = serde_json::from_value(json!([line["at"], line["kind"]])) else {
            continue;
        };
        let record = chain.extend(at, kind, store::canonical(line["payload"].clone()));
        fitted += &format!(
            "{}\n",
            json!({"seq": record.seq, "at": at, "kind": kind, "payload": line["payload"], "hash": record.hash})
        );
    }
    Some(format!("{fitted}{}", json!({"end": chain})).into_bytes())
}
