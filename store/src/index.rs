//! `search.db`: finds ended Tasks by their text, their folder, their time and their ending.
//!
//! It is a projection in a file of its own, which whoever searches brings up to date from the seals since the last
//! search. So no Task waits for it, and removing the file removes all that it knew.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{fs, io};

use machine::task::{Input, Task, TaskId};
use machine::{Event, JobId, Millis, Phase};
use rusqlite::types::Value;
use rusqlite::{Connection, Transaction, TransactionBehavior, params, params_from_iter};
use serde_json::json;

use crate::error::{At, Fault};
use crate::log::head;
use crate::{Agent, Chain, Log, Note, Result, TaskView, ledger, patience};

const VERSION: u32 = 1;

/// `words` has each three characters of a text, so any part of a word is found in any script.
const SCHEMA: &str = "
    DROP TABLE IF EXISTS progress; DROP TABLE IF EXISTS tasks; DROP TABLE IF EXISTS words;
    CREATE TABLE progress (chain TEXT NOT NULL);
    CREATE TABLE tasks (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, started INTEGER NOT NULL, target TEXT NOT NULL,
        ending TEXT NOT NULL, version TEXT, ack INTEGER, total INTEGER
    );
    CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'trigram case_sensitive 1', content = '', contentless_delete = 1);";

/// Fills a part of a word up to a trigram. No folded text has it.
const FILLER: char = '\u{1}';

/// Which Tasks are wanted. The default is all.
#[derive(Debug, Default)]
pub struct Query {
    /// Each of its words must be in the prompt, the answer, a command or a changed path.
    pub text: String,
    /// Only those that ended without an answer.
    pub is_failed: bool,
    /// Only those with one of these Targets.
    pub targets: Option<Vec<PathBuf>>,
    /// Only those that started at this time since the epoch, or later.
    pub since: Millis,
}

/// One ended Task.
#[derive(Debug)]
pub struct Indexed {
    /// Its id.
    pub id: TaskId,
    /// Such as `done` or `no_answer (empty)`.
    pub ending: String,
    /// The version of freebuff that ran it.
    pub version: Option<String>,
    /// From its turn in the queue to its Ack, if it had one.
    pub to_ack: Option<Millis>,
    /// From its turn in the queue to its end, if it had a turn.
    pub to_end: Option<Millis>,
}

impl Log {
    /// The Tasks whose streams are sealed, latest first.
    pub fn search(&self, query: &Query, limit: usize) -> Result<Vec<Indexed>> {
        let path = self.dir().search_index();
        let mut index = Connection::open(&path).at(&path)?;
        index.busy_timeout(patience::FULL).at(&path)?;
        let end = self.read(|connection| Ok(head(connection, &ledger::name())?))?;
        if progress(&index).at(&path)? != Some(end) {
            let transaction = index
                .transaction_with_behavior(TransactionBehavior::Immediate)
                .at(&path)?;
            self.catch_up(&transaction)?;
            transaction.commit().at(&path)?;
        }
        select(&index, query, limit).at(&path)
    }

    /// Whether a Task that the index doesn't have yet is wanted.
    pub fn is_wanted(&self, query: &Query, task: &TaskView) -> bool {
        let has_words = |text: String| {
            fold(&query.text)
                .split_whitespace()
                .all(|word| text.contains(word))
        };
        (!query.is_failed || task.ending.is_some() && task.answer().is_none())
            && query
                .targets
                .as_ref()
                .is_none_or(|targets| targets.contains(&task.target))
            && task.started_at >= query.since
            && (query.text.is_empty() || has_words(self.searchable_text(task)))
    }

    /// The next search makes it again.
    pub(crate) fn drop_index(&self) -> Result<()> {
        let index = self.dir().search_index();
        for path in [index.with_extension("db-journal"), index] {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                removed => removed.at(&path)?,
            }
        }
        Ok(())
    }

    fn catch_up(&self, index: &Transaction) -> Result<()> {
        let path = self.dir().search_index();
        // The log may have been replaced by an older copy, or by a new one.
        let is_ours = |chain: &Chain| {
            self.records(ledger::name())
                .from(chain.events.saturating_sub(1))
                .next()
                .is_some_and(|it| it.is_ok_and(|it| it.hash == chain.hash))
        };
        let mut chain = match progress(index).at(&path)?.filter(is_ours) {
            Some(chain) => chain,
            None => index
                .execute_batch(SCHEMA)
                .map(|()| Chain::new(&ledger::name()))
                .at(&path)?,
        };

        // A damaged note or Task hides no other.
        for record in self
            .records(ledger::name())
            .from(chain.events)
            .take_while(|it| it.as_ref().err().is_none_or(crate::Error::is_local))
            .flatten()
        {
            chain = Chain {
                events: record.seq + 1,
                hash: record.hash,
            };
            let id = match ledger::decode(&record) {
                Ok(Note::Sealed { stream, .. }) => stream.id::<Task>(),
                Ok(Note::Settled(JobId::Task(id))) => Some(id),
                _ => None,
            };
            match id.map(|id| self.view(&id)) {
                Some(Ok(Some(task))) => {
                    insert(index, &task, &self.searchable_text(&task)).at(&path)?
                }
                Some(Err(error)) if !error.is_local() => return Err(error),
                _ => continue,
            }
        }
        index
            .execute_batch(&format!(
                "DELETE FROM progress; PRAGMA user_version = {VERSION}"
            ))
            .at(&path)?;
        index
            .execute(
                "INSERT INTO progress VALUES (?)",
                [json!(chain).to_string()],
            )
            .map(drop)
            .at(&path)
    }

    fn searchable_text(&self, task: &TaskView) -> String {
        let mut events = self.events(&task.id).flatten().map(|event| event.value);
        let prompt = match events.next() {
            Some(Event::Start(_, start)) if !start.captured => {
                Some(start.prompt.as_str().to_owned())
            }
            _ => events.find_map(|event| {
                if let Event::Input(Input::Chat(_, line)) = event {
                    line.prompt
                } else {
                    None
                }
            }),
        };
        let mut texts = Vec::from_iter(prompt);
        texts.extend(task.answer().map(str::to_owned));
        texts.extend(
            task.ending
                .as_ref()
                .and_then(|ending| ending.value.partial_answer.clone()),
        );

        // A late snapshot may have shown more than the Task's own stream has.
        let task = match self.job_of(task.clone()).map(|job| job.agent) {
            Ok(Agent::Task(settled)) => *settled,
            _ => task.clone(),
        };
        let changes = task
            .work
            .into_iter()
            .flat_map(|work| work.changes)
            .map(|change| change.path);
        texts.extend(
            changes
                .chain(task.changed_files.into_iter().flatten())
                .chain(task.commands),
        );
        fold(&texts.join(" "))
    }
}

/// How much of the machine-wide stream the index has.
fn progress(index: &Connection) -> std::result::Result<Option<Chain>, Fault> {
    if index.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? != VERSION {
        return Ok(None);
    }
    let chain: String = index.query_row("SELECT chain FROM progress", [], |row| row.get(0))?;
    Ok(Some(serde_json::from_str(&chain)?))
}

fn insert(index: &Transaction, task: &TaskView, text: &str) -> rusqlite::Result<()> {
    let entered = |phase| {
        task.phases()
            .find(|change| change.phase == phase)
            .map(|change| change.at_ms)
    };
    let since_its_turn = |at: Option<Millis>| Some((at? - entered(Phase::Submitting)?).0);
    let row = params![
        task.id.as_str(),
        task.started_at.0,
        task.target.to_string_lossy(),
        task.outcome()
            .map_or("abandoned".to_owned(), ToString::to_string),
        task.freebuff_version,
        since_its_turn(entered(Phase::Working)),
        since_its_turn(task.ending.as_ref().map(|ending| ending.at)),
    ];
    let number: i64 = index
        .prepare_cached("INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET id = id RETURNING number")?
        .query_row(row, |row| row.get(0))?;
    index
        .prepare_cached("INSERT OR REPLACE INTO words (rowid, text) VALUES (?, ?)")?
        .execute(params![number, with_short_parts(text)])
        .map(drop)
}

fn select(index: &Connection, query: &Query, limit: usize) -> rusqlite::Result<Vec<Indexed>> {
    let mut values: Vec<Value> = vec![
        query.since.0.cast_signed().into(),
        query.is_failed.into(),
        query
            .targets
            .as_ref()
            .map(|targets| {
                json!(Vec::from_iter(
                    targets.iter().map(|it| it.to_string_lossy())
                ))
                .to_string()
            })
            .into(),
        i64::try_from(limit).unwrap_or(i64::MAX).into(),
    ];
    let terms: Vec<_> = fold(&query.text).split_whitespace().map(term).collect();
    let (source, order) = if terms.is_empty() {
        ("tasks", "number")
    } else {
        values.push(terms.join(" AND ").into());
        (
            "words(?5) CROSS JOIN tasks ON number = words.rowid",
            "words.rowid",
        )
    };

    let mut statement = index.prepare(&format!(
        "SELECT id, ending, version, ack, total FROM {source}
         WHERE started >= ?1 AND NOT (?2 AND ending = 'done') AND (?3 IS NULL OR target IN (SELECT value FROM json_each(?3)))
         ORDER BY {order} DESC LIMIT ?4"
    ))?;
    let rows = statement.query_map(params_from_iter(values), |row| {
        let (id, ending, version, ack, total): (String, _, _, Option<u64>, Option<u64>) =
            row.try_into()?;
        Ok(id.try_into().ok().map(|id| Indexed {
            id,
            ending,
            version,
            to_ack: ack.map(Millis),
            to_end: total.map(Millis),
        }))
    })?;
    rows.filter_map(std::result::Result::transpose).collect()
}

/// The text, and then a trigram for each character and each pair in it, by which a short word is found.
fn with_short_parts(text: &str) -> String {
    let singles = text.chars().map(|c| [FILLER, c, FILLER]);
    let pairs = text
        .chars()
        .zip(text.chars().skip(1))
        .map(|(a, b)| [FILLER, a, b]);
    let parts: HashSet<_> = singles
        .chain(pairs)
        .filter(|part| !part.contains(&' '))
        .collect();
    text.chars().chain(parts.into_iter().flatten()).collect()
}

/// The word as a query that has no other meaning.
fn term(word: &str) -> String {
    let trigrams = match word.chars().count() {
        1 => format!("{FILLER}{word}{FILLER}"),
        2 => format!("{FILLER}{word}"),
        _ => word.to_owned(),
    };
    format!("\"{}\"", trigrams.replace('"', "\"\""))
}

/// One spelling for all letter cases, such as `ß` and `SS`, and for both kinds of slash.
fn fold(text: &str) -> String {
    let plain = text.chars().map(|c| match c {
        '\\' => '/',
        c if c.is_control() => ' ',
        c => c,
    });
    plain
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}
