//! A person's seat at a program's terminal.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use machine::{COLUMNS, Decoder, ROWS, Terminal};
use pi_freebuff::system::Environment;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{eventually, patiently};

/// Dropping it ends the program.
pub(crate) struct Seat {
    program: Box<dyn Child + Send + Sync>,
    terminal: Arc<Mutex<Terminal>>,
    keyboard: Box<dyn Write + Send>,
    _master: Box<dyn MasterPty + Send>,
}

impl Seat {
    pub(crate) fn new(
        program: impl AsRef<OsStr>,
        args: &[&str],
        cwd: &Path,
        environment: &Environment,
    ) -> Self {
        let size = PtySize {
            rows: ROWS,
            cols: COLUMNS,
            ..PtySize::default()
        };
        let pty = portable_pty::native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(cwd);
        command.env_clear();
        for (name, value) in environment.iter() {
            command.env(name, value);
        }
        // The tests themselves may be run by an agent.
        if environment.get("OMPCODE") == std::env::var_os("OMPCODE").as_deref() {
            command.env_remove("OMPCODE");
        }

        let terminal = Arc::<Mutex<Terminal>>::default();
        let mut output = pty.master.try_clone_reader().unwrap();
        let drawn = Arc::clone(&terminal);
        std::thread::spawn(move || {
            let mut decoder = Decoder::default();
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                drawn
                    .lock()
                    .unwrap()
                    .feed(&decoder.decode(&buffer[..length]));
            }
        });
        let program = pty.slave.spawn_command(command).unwrap();
        let keyboard = pty.master.take_writer().unwrap();
        Self {
            program,
            terminal,
            keyboard,
            _master: pty.master,
        }
    }

    /// Waits until the screen shows `words`, and returns it.
    #[track_caller]
    pub(crate) fn sees(&self, words: &str) -> String {
        let screen = || self.terminal.lock().unwrap().text();
        let seen = patiently(super::POLL, || {
            Some(screen()).filter(|screen| screen.contains(words))
        });
        seen.unwrap_or_else(|| panic!("{words:?} never showed in:\n{}", screen()))
    }

    pub(crate) fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Answers the question that ends in `[y/N]`, and returns the exit status.
    #[track_caller]
    pub(crate) fn answers(mut self, answer: &str) -> u32 {
        self.sees("[y/N]");
        self.types(&format!("{answer}\r"));
        self.status()
    }

    #[track_caller]
    pub(crate) fn status(&mut self) -> u32 {
        eventually("the program's exit", || self.program.try_wait().unwrap()).exit_code()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if matches!(self.program.try_wait(), Ok(None)) {
            // It can exit in this very moment.
            let _ = self.program.kill();
        }
    }
}
