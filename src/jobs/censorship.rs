//! What a host passes all that an agent shows or says through, before that is recorded.

use std::path::Path;

use machine::file_call::FileCall;
use machine::secrets::{Censor, Secrets};

use crate::files::SecretFiles;
use crate::system::Environment;
use crate::system::pty::PtyEvent;

/// The secrets of one agent's project and account, and its terminal as it really is.
#[derive(Default)]
pub(crate) struct Censorship {
    secrets: Secrets,
    files: Option<SecretFiles>,
    pub(crate) censor: Censor,
}

impl Censorship {
    /// For an agent that works on `target`, or in a copy of it. It blocks while those are searched.
    pub(crate) fn of(target: &Path, copy: Option<&Path>, environment: &Environment) -> Self {
        Self {
            files: Some(SecretFiles::of(target, copy, environment)),
            ..Self::default()
        }
    }

    /// Goes by a new search from now on. The secrets of earlier ones stay secret.
    pub(crate) fn go_by(&mut self, files: SecretFiles) {
        self.files = Some(files);
    }

    /// The agent's file tools may have put new secrets anywhere. Their paths are absolute.
    pub(crate) fn note_writes(&mut self, calls: &[FileCall]) {
        if let Some(files) = &mut self.files {
            for call in calls {
                files.add(Path::new(&call.path));
            }
        }
    }

    /// The secrets, with those that have been saved since the last call.
    pub(crate) fn secrets(&mut self) -> &mut Secrets {
        if let Some(files) = &mut self.files {
            files.teach(&mut self.secrets);
        }
        &mut self.secrets
    }

    /// What is to be recorded of a terminal's events. Each comes with a value that is left as it is.
    pub(crate) fn pass<T: Copy>(&mut self, events: Vec<(T, PtyEvent)>) -> Vec<(T, PtyEvent)> {
        if !events.is_empty() {
            self.secrets();
        }
        let mut passed = Vec::with_capacity(events.len());
        for (tag, event) in events {
            let (output, exit) = match event {
                PtyEvent::Output(output) => (self.censor.pass(&output, &self.secrets), None),
                exit @ PtyEvent::Exited(_) => (self.censor.finish(&self.secrets), Some(exit)),
            };
            let output = (!output.is_empty()).then_some(PtyEvent::Output(output));
            passed.extend(output.into_iter().chain(exit).map(|event| (tag, event)));
        }
        passed
    }
}
