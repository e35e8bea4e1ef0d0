//! `halt.json`, a second copy of the halt. While either copy stands, so does the halt.
//!
//! So no damage to the log can end one, and neither can a new log in its place.

use std::fs::{self, File};
use std::io::{self, Write};

use crate::error::At;
use crate::{Halt, Log, Note, PluginDir, Result};

/// The file is there from its first byte on, and on the disk by the time that this returns.
pub(crate) fn write(dir: &PluginDir, halt: &Halt) -> io::Result<()> {
    let mut file = File::create(dir.halt())?;
    writeln!(file, "{}", serde_json::json!(halt))?;
    file.sync_all()
}

/// A file that can't be read is a halt all the same.
pub(crate) fn read(dir: &PluginDir) -> Option<Halt> {
    match fs::read(dir.halt()).map(|json| serde_json::from_slice(&json)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Ok(Ok(halt)) => Some(halt),
        _ => Some(Halt {
            task_id: "unknown".parse().ok()?,
            message: "halt.json can't be read.".to_owned(),
        }),
    }
}

impl Log {
    /// Ends the halt. Only a person may ask for this.
    pub fn resume(&self) -> Result<()> {
        self.note(&Note::Resumed)?;
        let path = self.dir().halt();
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.at(&path),
        }
    }

    /// Copies a halt that only the stored facts have, before they are made again from events that
    /// may be damaged.
    pub(crate) fn secure_halt(&self) -> Result<()> {
        let stored = self.read(|connection| {
            let query = "SELECT view ->> 'halt' FROM facts";
            let json: String = connection.query_row(query, [], |row| row.get(0))?;
            Ok(serde_json::from_str(&json)?)
        });
        match stored {
            Ok(halt) => write(self.dir(), &halt).at(&self.dir().halt()),
            // There is no halt, or there are no facts that a halt could be saved from.
            Err(_) => Ok(()),
        }
    }
}
