//! Tells a projection of today's shape from any other.
//!
//! The version is a field of the JSON itself. Another release that rewrites a row drops that field
//! with all else that it doesn't know, or puts its own there, and so marks the row as not ours.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Fault;

/// How every current projection starts. The number goes up whenever a view or the facts change.
pub(crate) const CURRENT: &str = r#"{"version":9,"#;

pub(crate) fn to_json(projection: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(projection)?.replacen('{', CURRENT, 1))
}

/// The stored projection if it is current, and otherwise what `fold` makes of the events. If those
/// are damaged or unknown, the stored one is still the best there is.
pub(crate) fn current<T: DeserializeOwned>(
    stored: &str,
    fold: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, Fault> {
    if stored.starts_with(CURRENT) {
        return Ok(serde_json::from_str(stored)?);
    }
    match fold() {
        Err(flaw @ Fault::Event { .. }) => serde_json::from_str(stored).map_err(|_| flaw),
        folded => folded,
    }
}
