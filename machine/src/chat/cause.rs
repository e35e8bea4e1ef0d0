//! What an error says about its cause.

use serde::{Deserialize, Serialize};

use super::line::{ChatLine, LoggedError};
use crate::screen::Patterns;

const FORBIDDEN: u16 = 403;

/// A cause that calls for a Verdict or for advice of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The service objects to the account's conduct.
    Refusal,
    Suspension,
    /// The service is not offered in this country, or on this kind of network.
    Region,
    /// This freebuff is too old for its server.
    Outdated,
    /// Another freebuff has taken the account's slot.
    TakenOver,
    HourEnded,
    /// A quota is used up.
    Limit,
    /// The server can't be reached.
    Offline,
    /// freebuff was told to exit.
    Signal,
}

/// The server's codes, and freebuff's wording, for each cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Causes {
    policy_refused: Patterns,
    suspended: Patterns,
    region: Patterns,
    outdated: Patterns,
    taken_over: Patterns,
    session_ended: Patterns,
    limit: Patterns,
    offline: Patterns,
    process_exit: Patterns,
    harmless: Patterns,
    session_ended_status: Vec<u16>,
}

impl Causes {
    /// The cause that a code or a sentence names.
    pub(crate) fn of_text(&self, text: &str) -> Option<Cause> {
        let causes = [
            (&self.policy_refused, Cause::Refusal),
            (&self.suspended, Cause::Suspension),
            (&self.region, Cause::Region),
            (&self.outdated, Cause::Outdated),
            (&self.taken_over, Cause::TakenOver),
            (&self.session_ended, Cause::HourEnded),
            (&self.limit, Cause::Limit),
            (&self.offline, Cause::Offline),
            (&self.process_exit, Cause::Signal),
        ];
        causes
            .into_iter()
            .find_map(|(patterns, cause)| patterns.matches(text).then_some(cause))
    }

    /// An error is read by its code, then by its words, and last by its status.
    pub(crate) fn of_error(&self, error: &LoggedError) -> Option<Cause> {
        let is_forbidden = error.status_code == Some(FORBIDDEN);
        let by_words = error
            .explanation()
            .iter()
            .chain([&error.message])
            .find_map(|text| self.of_text(text));
        if let Some(code) = error.code() {
            match self.of_text(&code) {
                // The server has one code for an hour that was taken, and for one that it ended
                // itself.
                Some(Cause::TakenOver) if by_words == Some(Cause::HourEnded) => return by_words,
                None if self.harmless.matches(&code) => return None,
                // Its words don't count, since a warning may well speak of a suspension.
                None if !is_forbidden => {}
                cause => return cause.or(Some(Cause::Refusal)),
            }
        }

        let is_harmless = error
            .explanation()
            .is_some_and(|words| self.harmless.matches(&words));
        let ended_the_hour = error
            .status_code
            .is_some_and(|status| self.session_ended_status.contains(&status));
        match by_words {
            Some(Cause::Suspension | Cause::Region) => by_words,
            _ if is_forbidden && !is_harmless => Some(Cause::Refusal),
            _ => by_words.or(ended_the_hour.then_some(Cause::HourEnded)),
        }
    }

    /// The words of the refusal that `line` reports, whichever agent wrote it and at whatever
    /// level.
    pub(crate) fn refusal_in(&self, line: &ChatLine) -> Option<String> {
        let error = line.error.as_ref()?;
        (self.of_error(error) == Some(Cause::Refusal)).then(|| error.describe())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::screen::Signatures;

    #[test]
    fn the_code_comes_before_the_words_and_those_before_the_status() {
        use Cause::*;

        let coded =
            |code: &str, message: &str| json!({"error": code, "message": message}).to_string();
        for (status, body, cause) in [
            (403, coded("prompt_policy_refused", ""), Some(Refusal)),
            (429, coded("third_party_client_warning", ""), Some(Refusal)),
            (
                400,
                coded(
                    "new",
                    "Freebuff did not send this message to the model. Strike 2.",
                ),
                Some(Refusal),
            ),
            (
                403,
                coded("new", "This account is suspended at the next strike."),
                Some(Refusal),
            ),
            (403, "<html>Forbidden</html>".to_owned(), Some(Refusal)),
            (
                403,
                json!({"message": "You may try again. Session limit reached."}).to_string(),
                Some(Refusal),
            ),
            (
                403,
                json!({"message": "This account is suspended."}).to_string(),
                Some(Suspension),
            ),
            (403, coded("account_suspended", ""), Some(Suspension)),
            (
                403,
                json!({"status": "banned"}).to_string(),
                Some(Suspension),
            ),
            (
                403,
                json!({"error": {"code": "free_mode_unavailable"}}).to_string(),
                Some(Region),
            ),
            (403, coded("free_mode_invalid_agent_model", ""), None),
            (410, coded("freebuff_update_required", ""), Some(Outdated)),
            (
                410,
                coded("new", "This version of freebuff is out of date."),
                Some(Outdated),
            ),
            (410, coded("new", ""), Some(HourEnded)),
            (409, coded("session_superseded", ""), Some(TakenOver)),
            (
                409,
                coded("session_superseded", "This model purchase was refunded."),
                Some(HourEnded),
            ),
            (
                409,
                coded(
                    "session_superseded",
                    "Your session ended before this request started.",
                ),
                Some(HourEnded),
            ),
            (
                403,
                json!({"error": {"message": "BYOK API key cannot access this model."}}).to_string(),
                None,
            ),
            (
                403,
                coded("new", "BYOK is no way round a strike."),
                Some(Refusal),
            ),
            (
                400,
                coded("bad_request", "Can't parse `prompt_policy_refused`."),
                None,
            ),
        ] {
            let error = LoggedError {
                message: "Failed".to_owned(),
                status_code: Some(status),
                response_body: Some(body),
            };
            assert_eq!(
                Signatures::default().causes.of_error(&error),
                cause,
                "{error:?}"
            );
        }
    }
}
