//! `search.db`: finds ended Tasks by their text, their folder, their time and their ending.
//!
//! It is a projection in a file of its own, which whoever searches brings up to date from the seals
//! since the last search. So no Task waits for it, and removing the file removes all that it knew.

use std::collections::HashSet;
use std::path::PathBuf;
use std::{fs, io};

use machine::task::{Input, Task, TaskId};
use machine::{Event, JobId, Millis, Outcome, OutcomeKind, Phase};
use rusqlite::{Connection, ToSql, Transaction, TransactionBehavior, params};
use serde_json::{json, to_string};

use crate::error::{At, Fault};
use crate::{Agent, Chain, Log, Note, Result, TaskView, ledger, patience};

/// An index of another version is made again.
const VERSION: u32 = 3;

/// `words` has each three characters of a text, so any part of a word is found in any script.
const SCHEMA: &str = "
    DROP TABLE IF EXISTS progress; DROP TABLE IF EXISTS tasks; DROP TABLE IF EXISTS words;
    CREATE TABLE progress (chain TEXT NOT NULL);
    CREATE TABLE tasks (
        number  INTEGER PRIMARY KEY,  -- the Task's row in words
        id      TEXT    NOT NULL UNIQUE,
        started INTEGER NOT NULL,
        target  TEXT    NOT NULL,
        ending  TEXT    NOT NULL,     -- an OutcomeKind, as JSON
        version TEXT,
        to_ack  INTEGER,
        to_end  INTEGER,
        failed_check INTEGER NOT NULL
    );
    CREATE VIRTUAL TABLE words USING fts5(
        text, tokenize = 'trigram case_sensitive 1', content = '', contentless_delete = 1
    );";

/// Fills a part of a word up to a trigram. No folded text has it.
const FILLER: char = '\u{1}';

/// Which Tasks are wanted. The default is all.
#[derive(Debug, Default)]
pub struct Query {
    /// Each of its words must be in the prompt, the answer, a command or a changed path.
    pub text: String,
    /// Only those that ended without an answer, or whose check failed.
    pub is_failed: bool,
    /// Only those with one of these Targets.
    pub targets: Option<Vec<PathBuf>>,
    /// Only those that started at this time since the epoch, or later.
    pub since: Millis,
}

/// One ended Task.
#[derive(Debug)]
pub struct Indexed {
    /// The id, by which the log has the rest.
    pub id: TaskId,
    /// How it ended.
    pub ending: OutcomeKind,
    /// The version of freebuff that ran it.
    pub version: Option<String>,
    /// From its turn in the queue to its Ack, if it had one.
    pub to_ack: Option<Millis>,
    /// From its turn in the queue to its end, if it had a turn.
    pub to_end: Option<Millis>,
    /// Whether it was answered, and its check did not pass.
    pub has_failed_check: bool,
}

impl Log {
    /// The Tasks whose streams are sealed, latest first.
    pub fn search(&self, query: &Query, limit: usize) -> Result<Vec<Indexed>> {
        let path = self.dir().search_index();
        let mut index = crate::open_sqlite(&path).at(&path)?;
        index.busy_timeout(patience::FULL).at(&path)?;
        let end = self.head(&ledger::name())?;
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
        let has_failed =
            task.ending.is_some() && task.answer().is_none() || task.has_failed_check();
        let is_in_targets = |targets: &Vec<PathBuf>| targets.contains(&task.target);
        let has_words = |text: String| {
            let words = fold(&query.text);
            words.split_whitespace().all(|word| text.contains(word))
        };
        (has_failed || !query.is_failed)
            && query.targets.as_ref().is_none_or(is_in_targets)
            && task.started_at >= query.since
            && (query.text.is_empty() || has_words(self.searchable_text(task)))
    }

    /// Deletes the index, which the next search makes again.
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

    /// Adds the Tasks that were sealed, or got a late snapshot, since the last search.
    fn catch_up(&self, index: &Transaction) -> Result<()> {
        let path = self.dir().search_index();
        let mut chain = match progress(index).at(&path)? {
            Some(chain) if self.has_notes_up_to(chain) => chain,
            _ => {
                index.execute_batch(SCHEMA).at(&path)?;
                Chain::new(&ledger::name())
            }
        };

        // A damaged note or Task hides no other.
        for record in self.records(ledger::name()).starting_at(chain.events) {
            let record = match record {
                Ok(record) => record,
                Err(error) if error.is_local() => continue,
                // The next search goes on from here.
                Err(_) => break,
            };
            chain = Chain::ending_in(&record);
            let id = match ledger::decode(&record) {
                Ok(Note::Sealed { stream, .. }) => stream.id::<Task>(),
                Ok(Note::Settled(JobId::Task(id))) => Some(id),
                _ => None,
            };
            let Some(id) = id else { continue };
            match self.view(&id) {
                Ok(Some(task)) => insert(index, &task, &self.searchable_text(&task)).at(&path)?,
                Err(error) if !error.is_local() => return Err(error),
                _ => continue,
            }
        }
        save_progress(index, chain).at(&path)
    }

    /// Whether the machine-wide stream goes through `chain`. It doesn't if the log was replaced by
    /// an older copy, or by a new one.
    fn has_notes_up_to(&self, chain: Chain) -> bool {
        let last = chain.events.saturating_sub(1);
        let record = self.records(ledger::name()).starting_at(last).next();
        matches!(record, Some(Ok(record)) if record.hash == chain.hash)
    }

    /// A capture's prompt is the one that the person typed, which only freebuff's chat log has.
    fn whole_prompt(&self, task: &TaskId) -> Option<String> {
        let mut events = self.events(task).flatten().map(|event| event.value);
        match events.next() {
            Some(Event::Start(_, start)) if !start.captured => {
                Some(start.prompt.as_str().to_owned())
            }
            _ => events.find_map(|event| match event {
                Event::Input(Input::Chat(_, line)) => line.prompt,
                _ => None,
            }),
        }
    }

    fn searchable_text(&self, task: &TaskView) -> String {
        let mut texts = Vec::from_iter(self.whole_prompt(&task.id));
        texts.extend(task.answer().map(str::to_owned));
        texts.extend(
            task.ending
                .as_ref()
                .and_then(|ending| ending.value.partial_answer.clone()),
        );

        // A late snapshot may have shown more than the Task's own stream has.
        let job = self.job_of(task.clone());
        let job = job.and_then(|job| {
            if job.is_abridged() {
                self.uncut(job)
            } else {
                Ok(job)
            }
        });
        let task = match job.map(|job| job.agent) {
            Ok(Agent::Task(settled)) => *settled,
            _ => task.clone(),
        };
        let changes = task.work.iter().flat_map(|work| &*work.changes);
        texts.extend(changes.map(|change| change.path.clone()));
        texts.extend_from_slice(&task.changed_files.unwrap_or_default());
        texts.extend(task.commands);
        fold(&texts.join(" "))
    }
}

/// How much of the machine-wide stream the index has.
fn progress(index: &Connection) -> Result<Option<Chain>, Fault> {
    if index.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? != VERSION {
        return Ok(None);
    }
    let chain: String = index.query_row("SELECT chain FROM progress", [], |row| row.get(0))?;
    Ok(Some(serde_json::from_str(&chain)?))
}

fn save_progress(index: &Transaction, chain: Chain) -> Result<(), Fault> {
    index.execute("DELETE FROM progress", [])?;
    index.execute("INSERT INTO progress VALUES (?)", [to_string(&chain)?])?;
    Ok(index.pragma_update(None, "user_version", VERSION)?)
}

fn insert(index: &Transaction, task: &TaskView, text: &str) -> Result<(), Fault> {
    let since_its_turn = |at: Option<Millis>| Some((at? - task.entered(Phase::Submitting)?).0);
    let ending = task.outcome().map_or(OutcomeKind::Abandoned, Outcome::kind);
    let row = params![
        task.id.as_str(),
        task.started_at.0,
        task.target.to_string_lossy(),
        to_string(&ending)?,
        task.freebuff_version,
        since_its_turn(task.entered(Phase::Working)),
        since_its_turn(task.ending.as_ref().map(|ending| ending.at)),
        task.has_failed_check(),
    ];
    // A late snapshot brings a Task here again. The idle update makes it return its first number.
    let number: i64 = index
        .prepare_cached(
            "INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET id = id RETURNING number",
        )?
        .query_row(row, |row| row.get(0))?;
    index
        .prepare_cached("INSERT OR REPLACE INTO words (rowid, text) VALUES (?, ?)")?
        .execute(params![number, with_short_parts(text)])?;
    Ok(())
}

fn select(index: &Connection, query: &Query, limit: usize) -> Result<Vec<Indexed>, Fault> {
    let unwanted_ending = query
        .is_failed
        .then(|| json!(OutcomeKind::Done).to_string());
    let targets = query.targets.as_ref().map(|targets| {
        let paths: Vec<_> = targets.iter().map(|path| path.to_string_lossy()).collect();
        json!(paths).to_string()
    });
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    let terms: Vec<_> = fold(&query.text).split_whitespace().map(term).collect();
    let all_terms = terms.join(" AND ");
    let mut values: Vec<(&str, &dyn ToSql)> = vec![
        (":since", &query.since.0),
        (":unwanted_ending", &unwanted_ending),
        (":targets", &targets),
        (":limit", &limit),
    ];

    // The matches come in the order of their rows, so a search stops once it has enough.
    let (source, order) = if terms.is_empty() {
        ("tasks", "number")
    } else {
        values.push((":terms", &all_terms));
        let matches = "words(:terms) CROSS JOIN tasks ON number = words.rowid";
        (matches, "words.rowid")
    };
    let mut statement = index.prepare(&format!(
        "SELECT id, ending, version, to_ack, to_end, failed_check FROM {source}
         WHERE started >= :since AND (ending IS NOT :unwanted_ending OR failed_check)
           AND (:targets IS NULL OR target IN (SELECT value FROM json_each(:targets)))
         ORDER BY {order} DESC LIMIT :limit"
    ))?;

    let mut found = Vec::new();
    let mut rows = statement.query(values.as_slice())?;
    while let Some(row) = rows.next()? {
        let Ok(id) = row.get::<_, String>(0)?.try_into() else {
            continue;
        };
        found.push(Indexed {
            id,
            ending: serde_json::from_str(&row.get::<_, String>(1)?)?,
            version: row.get(2)?,
            to_ack: row.get::<_, Option<u64>>(3)?.map(Millis),
            to_end: row.get::<_, Option<u64>>(4)?.map(Millis),
            has_failed_check: row.get(5)?,
        });
    }
    Ok(found)
}

/// The text, and then a trigram for each character and each pair in it, which find a short word.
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
