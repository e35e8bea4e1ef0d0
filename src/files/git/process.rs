//! A git command that runs while we write to it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// It has two of our descriptors until it is dropped.
pub(super) struct Process {
    child: Child,
    input: Option<ChildStdin>,
    pub(super) output: BufReader<ChildStdout>,
}

impl Process {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.env("GIT_FLUSH", "1").spawn()?;
        Ok(Self {
            input: child.stdin.take(),
            output: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
        })
    }

    pub(super) fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(bytes)
    }

    /// The output up to the next `end`, which is left out.
    pub(super) fn receive(&mut self, end: u8) -> io::Result<Vec<u8>> {
        let mut record = Vec::new();
        self.output.read_until(end, &mut record)?;
        match record.pop() {
            Some(last) if last == end => Ok(record),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Ends the input, and gives the rest of the output unless it has over `limit` bytes.
    pub(super) fn finish(mut self, limit: u64) -> io::Result<Option<Vec<u8>>> {
        self.input = None;
        let mut rest = Vec::new();
        self.output
            .by_ref()
            .take(limit + 1)
            .read_to_end(&mut rest)?;
        if rest.len() as u64 > limit {
            return Ok(None);
        }
        if !self.child.wait()?.success() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Some(rest))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
