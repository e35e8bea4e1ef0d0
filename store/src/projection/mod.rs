//! What is folded from a stream. A view is saved in the same transaction as the events behind it.

mod archive;
mod errors;
mod facts;
mod files;
mod instance;
mod task;
pub(crate) mod version;
mod worker;

use std::borrow::Cow;

use machine::files::Work;
use machine::{Event, Id, Machine, Origin, Process, Stamped};
use rusqlite::{Connection, OptionalExtension, Transaction, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::errors::rewrite as rewrite_errors;
pub use self::facts::{ArchiveTotals, Facts, Supervision};
pub use self::files::FilesView;
pub use self::instance::InstanceView;
pub use self::task::{PhaseChange, TaskView};
pub use self::worker::WorkerView;
use crate::error::Fault;
use crate::log::read_checked;
use crate::{Defect, Log, Note, Result, StreamName, is_former_note};

/// A machine whose streams the log can hold.
pub trait Projected: Machine {
    /// What readers want to know of a stream without replaying it.
    type View: Clone + PartialEq + Serialize + DeserializeOwned;

    /// The view of a stream that has only started.
    fn view(id: &Id<Self>, origin: &Origin, start: &Self::Start) -> Self::View;

    /// Folds one more event in. Frames make no difference.
    fn apply(view: &mut Self::View, event: &Stamped<Event<Self>>);

    /// What is stored of a view.
    fn to_store(view: &Self::View) -> Cow<'_, Self::View> {
        Cow::Borrowed(view)
    }

    /// Whether the stream has its last decision.
    fn has_ended(view: &Self::View) -> bool;

    /// Whether both streams came to the same, whatever their messages say.
    fn same_ending(a: &Self::View, b: &Self::View) -> bool;

    /// Writes the files of an ended stream, and returns their size.
    fn write_files(_: &Log, _: &Self::View) -> Result<Option<u64>> {
        Ok(None)
    }

    /// What an action means for the whole machine. It is committed with it, and synced to the disk.
    fn consequence(_: &Self::View, _: &Self::Action) -> Option<Note> {
        None
    }

    /// Whether an action is synced to the disk although it has no such consequence.
    fn needs_sync(_: &Self::Action) -> bool {
        false
    }

    /// Does what follows a seal, such as adding the stream to the files that list many.
    fn announce(_: &Log, _: &Self::View) -> Result<()> {
        Ok(())
    }
}

/// What is stored of a work with many changes, since lists read one view after another.
/// [`Log::uncut`] gets the rest.
fn abridged(work: &Option<Box<Work>>) -> Option<Box<Work>> {
    work.as_ref()?.abridged().map(Box::new)
}

/// A stream that is not sealed.
pub struct OpenStream<M: Projected> {
    /// The id of its Task, Instance or Worker.
    pub id: Id<M>,
    /// Its writer, which may be dead.
    pub owner: Process,
    /// What its events so far come to.
    pub view: M::View,
}

impl Log {
    /// One stream's view.
    pub fn view<M: Projected>(&self, id: &Id<M>) -> Result<Option<M::View>> {
        self.read(|connection| load_view(connection, id))
    }

    /// The newest ids that start with `prefix`, newest first.
    pub fn ids<M: Machine>(&self, prefix: &str, limit: usize) -> Result<Vec<Id<M>>> {
        // `~` sorts after every character of an id.
        self.ids_where("id >= ?2 AND id < ?2 || '~'", prefix, limit)
    }

    /// The same for those that end with `suffix`. No index helps with this.
    pub fn ids_ending_in<M: Machine>(&self, suffix: &str, limit: usize) -> Result<Vec<Id<M>>> {
        self.ids_where("substr(id, -length(?2)) = ?2", suffix, limit)
    }

    /// All ids from `first` on, newest first.
    pub fn ids_since<M: Machine>(&self, first: &Id<M>) -> Result<Vec<Id<M>>> {
        self.ids_where("id >= ?2", first.as_str(), usize::MAX)
    }

    /// The newest ids that meet an SQL `condition`, in which `?2` is `text`.
    fn ids_where<M: Machine>(
        &self,
        condition: &str,
        text: &str,
        limit: usize,
    ) -> Result<Vec<Id<M>>> {
        self.read(|connection| {
            let mut query = connection.prepare_cached(&format!(
                "SELECT id FROM streams WHERE kind = ?1 AND {condition} ORDER BY id DESC LIMIT ?3"
            ))?;
            let limit = i64::try_from(limit).unwrap_or(i64::MAX);
            let mut ids = Vec::new();
            for id in query.query_map(params![M::KIND, text, limit], |row| row.get(0))? {
                let id: String = id?;
                ids.extend(Id::try_from(id));
            }
            Ok(ids)
        })
    }

    /// The streams that are not sealed, in the order in which the log took their starts.
    pub fn open_streams<M: Projected>(&self) -> Result<Vec<OpenStream<M>>> {
        self.read(|connection| {
            let mut query = connection.prepare_cached(
                "SELECT id, owner, view FROM streams INDEXED BY open_streams
                 WHERE kind = ? AND NOT sealed ORDER BY rowid",
            )?;
            let mut open = Vec::new();
            for row in query.query_map([M::KIND], |row| row.try_into())? {
                let (id, owner, view): (String, String, String) = row?;
                let Ok(id) = id.try_into() else { continue };
                let view = current_view::<M>(connection, &id, &view)?;
                open.push(OpenStream {
                    id,
                    owner: serde_json::from_str(&owner)?,
                    view,
                });
            }
            Ok(open)
        })
    }
}

pub(crate) fn load_view<M: Projected>(
    connection: &Connection,
    id: &Id<M>,
) -> Result<Option<M::View>, Fault> {
    let json: Option<String> = connection
        .prepare_cached("SELECT view FROM streams WHERE kind = ? AND id = ?")?
        .query_row([M::KIND, id.as_str()], |row| row.get(0))
        .optional()?;
    json.map(|json| current_view(connection, id, &json))
        .transpose()
}

fn current_view<M: Projected>(
    connection: &Connection,
    id: &Id<M>,
    stored: &str,
) -> Result<M::View, Fault> {
    version::current(stored, || Ok(fold_view(connection, id)?.1))
}

/// Folds a stream's view from its events.
pub(crate) fn fold_view<M: Projected>(
    connection: &Connection,
    id: &Id<M>,
) -> Result<(Origin, M::View), Fault> {
    let stream = StreamName::of(id);
    let mut folded = None;
    read_checked(connection, &stream, |record| {
        if is_former_note::<M>(record) {
            return Ok(());
        }
        let event = record
            .decode::<M>()
            .map_err(|defect| stream.flawed(record.seq, defect))?;
        if let Event::Start(origin, start) = &event.value {
            folded = Some((origin.clone(), M::view(id, origin, start)));
        }
        if let Some((_, view)) = &mut folded {
            M::apply(view, &event);
        }
        Ok(())
    })?;
    folded.ok_or_else(|| stream.flawed(0, Defect::NotAStart))
}

pub(crate) fn save_view<M: Projected>(
    transaction: &Transaction,
    id: &Id<M>,
    origin: &Origin,
    view: &M::View,
) -> Result<(), Fault> {
    let mut owner = serde_json::to_value(&origin.owner)?;
    // A later release learns from the format whether this writer holds a lease.
    owner["format"] = origin.format.into();
    transaction
        .prepare_cached(
            "INSERT INTO streams (kind, id, owner, view) VALUES (?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET owner = excluded.owner, view = excluded.view",
        )?
        .execute([
            M::KIND,
            id.as_str(),
            &owner.to_string(),
            &version::to_json(&M::to_store(view))?,
        ])?;
    Ok(())
}
