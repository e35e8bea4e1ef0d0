//! The Keeper's units, as systemd reads them.

use std::fs;
use std::process::Command;

use pi_freebuff::keeper::Scheduler;
use serde_json::json;

use crate::support::{BINARY, Scratch};

pub(crate) fn the_timer_is_valid_for_any_path() {
    let scratch = Scratch::new(json!({}));
    for folder in ["plain", "two words 100%", r#"it's "quoted" $HOME \n"#] {
        let program = scratch.path(folder).join("pi-freebuff");
        fs::create_dir(scratch.path(folder)).unwrap();
        fs::copy(BINARY, &program).unwrap();
        let plan = Scheduler::Systemd.plan(program.to_str().unwrap(), true, &scratch.config());
        plan.files
            .iter()
            .for_each(|(name, text)| fs::write(scratch.path(name), text).unwrap());

        let verify = |level: &str| {
            let mut verify = Command::new("systemd-analyze");
            verify
                .args(["verify", "--man=no"])
                .args(plan.files.iter().map(|(name, _)| scratch.path(name)));
            verify.env("SYSTEMD_LOG_LEVEL", level).output().unwrap()
        };
        let output = verify("info");
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && !complaints.contains("pi-freebuff-keeper"),
            "{complaints}"
        );

        // It prints the command line quoted for a shell, in which its own `$$` is still doubled.
        let dump = String::from_utf8(verify("debug").stdout).unwrap();
        let line = dump
            .lines()
            .find_map(|line| line.trim().strip_prefix("Command Line: "))
            .unwrap();
        let words = Command::new("sh")
            .args(["-c", &format!("printf '%s\\n' {line}")])
            .output()
            .unwrap()
            .stdout;
        let words = String::from_utf8(words).unwrap().replace("$$", "$");
        assert!(
            words.ends_with(&format!("{}\nkeeper\nrun\n--send\n", program.display())),
            "{words}"
        );
    }
}
