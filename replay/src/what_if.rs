//! Replays a Task under another policy.

use std::sync::Arc;

use machine::screen::Signatures;
use machine::task::Task;
use machine::{Code, Millis, Policy, Refusal};
use serde_json::{Value, json};

use crate::{Comparison, Error, Inconclusive, Recording, compare};

/// Changes to a recorded policy. With none, a replay checks the machine itself.
#[derive(Clone, Debug, Default)]
pub struct WhatIf {
    /// JSON pointers into a policy, with their new values.
    settings: Vec<(String, Value)>,
    /// The signatures to read with.
    pub signatures: Option<Arc<Signatures>>,
}

#[derive(Debug, thiserror::Error)]
enum BadSetting {
    #[error("write it as KEY=VALUE")]
    NoValue,
    #[error(
        "a policy has no such key. Its keys are those of timings and watchdog, confirmCost, \
         trustAgents and runIn"
    )]
    UnknownKey,
    #[error(transparent)]
    BadValue(#[from] serde_path_to_error::Error<serde_json::Error>),
}

impl WhatIf {
    /// Today's signatures, timings and watchdog.
    pub fn defaults(signatures: Arc<Signatures>) -> Self {
        let policy = Policy::default();
        let settings = [
            ("/timings/readyMs", json!(policy.timings.ready_ms)),
            ("/timings/ackMs", json!(policy.timings.ack_ms)),
            ("/watchdog", json!(policy.watchdog)),
        ];
        Self {
            settings: settings.map(|(key, value)| (key.to_owned(), value)).into(),
            signatures: Some(signatures),
        }
    }

    /// Adds a setting such as `watchdog.freezeMs=30000`.
    pub fn set(&mut self, setting: &str) -> Result<(), Refusal> {
        let refuse =
            |cause: BadSetting| Code::BadConfig.because(format!("--set {setting}: {cause}."));
        let (key, value) = setting
            .split_once('=')
            .ok_or_else(|| refuse(BadSetting::NoValue))?;
        // A word such as `workspace` needs no quotes.
        let value = serde_json::from_str(value).unwrap_or_else(|_| json!(value));
        let pointer = format!("/{}", key.trim().replace('.', "/"));
        self.settings.push((pointer, value));
        self.amend(&mut Policy::default()).map_err(refuse)
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.signatures.is_none()
    }

    /// Replays `recording` with these changes.
    pub fn replay(&self, recording: Recording) -> Result<Comparison<Task>, Error> {
        let mut outside = None;
        let mut comparison = compare::<Task>(recording, |start| {
            let recorded = start.policy.clone();
            // `set` has tried each setting on a policy already.
            let _ = self.amend(&mut start.policy);
            outside = acts_outside(&recorded, &start.policy);
        })?;
        if let Some(key) = outside {
            let reason = format!(
                "{key} acts before freebuff starts, so the recording says nothing about it"
            );
            comparison.inconclusive = Some(Inconclusive {
                at: Millis(0),
                reason,
            });
            comparison.reproduced = false;
        }
        Ok(comparison)
    }

    fn amend(&self, policy: &mut Policy) -> Result<(), BadSetting> {
        if !self.settings.is_empty() {
            let mut json = json!(policy);
            for (pointer, value) in &self.settings {
                // The signatures are only replaced as a whole.
                if pointer.starts_with("/signatures") {
                    return Err(BadSetting::UnknownKey);
                }
                *json.pointer_mut(pointer).ok_or(BadSetting::UnknownKey)? = value.clone();
            }
            *policy = serde_path_to_error::deserialize(json)?;
        }
        if let Some(signatures) = &self.signatures {
            policy.signatures = signatures.clone();
        }
        Ok(())
    }
}

/// A changed key whose effect a replay can't show. The host reads the first three. `claimMs` acts
/// on the queue, of which a stream has only the looks that the recorded value called for.
fn acts_outside(recorded: &Policy, amended: &Policy) -> Option<&'static str> {
    let changed = [
        ("runIn", recorded.run_in != amended.run_in),
        ("trustAgents", recorded.trust_agents != amended.trust_agents),
        ("snapshots", recorded.snapshots != amended.snapshots),
        (
            "timings.claimMs",
            recorded.timings.claim_ms != amended.timings.claim_ms,
        ),
    ];
    changed
        .into_iter()
        .find_map(|(key, changed)| changed.then_some(key))
}
