//! Follows the chat logs that an Instance writes.
//!
//! Any chat that appears after the spawn may be the Instance's. The pid in its lines settles it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use machine::chat::{ChatLine, LINE_LIMIT, ToolUse};
use machine::{ChatId, Pid};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::{ChatDir, modified};
use crate::trace::{Cause, OrTrace};

/// A directory's time is coarse, so one that changed this recently may change again unseen.
const SETTLED: Duration = Duration::from_secs(2);

/// What the Instance logged.
#[derive(Debug)]
pub(crate) enum Logged {
    Line(ChatId, Box<ChatLine>, ToolUse),
    TooLong,
}

pub(crate) struct ChatTail {
    dir: PathBuf,
    /// Every chat that has been seen.
    seen: BTreeSet<OsString>,
    /// The directory's time at the last listing, if any later change is sure to move it.
    listed: Option<SystemTime>,
    followed: Vec<Followed>,
    /// It only makes things quicker. Only Linux reports each append, so the caller also polls.
    watcher: Option<RecommendedWatcher>,
    watches_dir: bool,
    changed: Arc<Notify>,
}

struct Followed {
    id: ChatId,
    dir: ChatDir,
    reader: Option<BufReader<File>>,
    /// The line so far. A reader can catch one half written.
    line: Vec<u8>,
    /// Whether the start of this line was dropped for its length.
    too_long: bool,
    owner: Owner,
}

/// Whose chat it is, by the first pid in its log.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Unknown,
    Ours,
    Another,
}

impl ChatTail {
    /// Call it before the spawn. Of the chats that exist by then, only `continued` is followed.
    pub(crate) fn new(dir: PathBuf, continued: Option<&ChatId>) -> Self {
        let changed = Arc::new(Notify::new());
        let wake = Arc::clone(&changed);
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                wake.notify_one();
            }
        });

        let seen = names(&dir).collect();
        let mut tail = Self {
            dir,
            seen,
            listed: None,
            followed: Vec::new(),
            // Without one, the caller polls more often.
            watcher: watcher.or_trace("watch the chat logs"),
            watches_dir: false,
            changed,
        };
        if let Some(chat) = continued {
            let followed = tail.follow(chat.clone());
            followed.owner = Owner::Ours;
            if let Some(reader) = followed.reader() {
                // If this fails, the earlier lines are dropped for their pids.
                reader
                    .seek(SeekFrom::End(0))
                    .or_trace("skip a chat log's earlier turns");
            }
        }
        tail
    }

    pub(crate) fn chat_dir(&self, chat: &ChatId) -> ChatDir {
        ChatDir(self.dir.join(chat.as_str()))
    }

    /// Returns when something may have been written.
    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Whether a change will be noticed without a poll, at least on Linux.
    pub(crate) fn is_watching(&self) -> bool {
        self.watches_dir
    }

    /// Lets go of the chats so far, because the Instance is about to start another.
    pub(crate) fn retire(&mut self) {
        self.discover();
        self.forget(|_| true);
    }

    /// The next whole line that a process of the Instance has written, as `reduce` reads it.
    pub(crate) fn next(
        &mut self,
        mut is_ours: impl FnMut(Pid) -> bool,
        mut reduce: impl FnMut(&[u8]) -> Option<ChatLine>,
    ) -> Option<Logged> {
        let mut read = |followed: &mut [Followed]| {
            let mut chats = followed.iter_mut();
            chats.find_map(|chat| chat.next(&mut is_ours, &mut reduce))
        };
        let mut logged = read(&mut self.followed);
        if logged.is_none() && self.discover() {
            logged = read(&mut self.followed);
        }
        self.forget(|chat| chat.owner == Owner::Another);
        logged
    }

    /// Follows the chats that are new, and says whether there were any.
    fn discover(&mut self) -> bool {
        let Some(modified) = modified(&self.dir) else {
            return false;
        };
        if !self.watches_dir {
            self.watches_dir = watch(&mut self.watcher, &self.dir);
        }
        if self.listed == Some(modified) {
            return false;
        }
        let has_settled = modified.elapsed().is_ok_and(|age| age > SETTLED);
        self.listed = has_settled.then_some(modified);

        let new: BTreeSet<_> = names(&self.dir)
            .filter(|name| !self.seen.contains(name))
            .collect();
        for chat in new.iter().filter_map(|name| name.to_str()?.parse().ok()) {
            self.follow(chat);
        }
        self.seen.extend(new.iter().cloned());
        !new.is_empty()
    }

    fn follow(&mut self, id: ChatId) -> &mut Followed {
        let dir = self.chat_dir(&id);
        watch(&mut self.watcher, &dir.0);
        self.followed.push(Followed {
            id,
            dir,
            reader: None,
            line: Vec::new(),
            too_long: false,
            owner: Owner::Unknown,
        });
        self.followed.last_mut().expect("it was just pushed")
    }

    fn forget(&mut self, unwanted: impl Fn(&Followed) -> bool) {
        for chat in self.followed.extract_if(.., |chat| unwanted(chat)) {
            if let Some(watcher) = &mut self.watcher {
                // A watch that stays only wakes the caller in vain.
                let _ = watcher.unwatch(&chat.dir.0);
            }
        }
    }
}

impl Followed {
    fn reader(&mut self) -> Option<&mut BufReader<File>> {
        if self.reader.is_none() {
            self.reader = File::open(self.dir.log()).ok().map(BufReader::new);
        }
        self.reader.as_mut()
    }

    fn next(
        &mut self,
        is_ours: &mut impl FnMut(Pid) -> bool,
        reduce: &mut impl FnMut(&[u8]) -> Option<ChatLine>,
    ) -> Option<Logged> {
        while self.owner != Owner::Another {
            self.reader()?;
            // One byte past the limit shows that a line is too long, without holding all of it.
            let room = (LINE_LIMIT + 1 - self.line.len()) as u64;
            self.reader
                .as_mut()?
                .take(room)
                .read_until(b'\n', &mut self.line)
                .ok()?;
            if self.line.last() != Some(&b'\n') {
                if self.line.len() <= LINE_LIMIT {
                    // The rest has not been written yet.
                    return None;
                }
                self.line.clear();
                self.too_long = true;
                continue;
            }

            let raw = std::mem::take(&mut self.line);
            if std::mem::take(&mut self.too_long) {
                if self.owner == Owner::Ours {
                    return Some(Logged::TooLong);
                }
            } else if let Some(line) = reduce(&raw) {
                match line.pid.map(&mut *is_ours) {
                    Some(true) => {
                        self.owner = Owner::Ours;
                        // Most lines have no tools, and one can be megabytes long.
                        let used = (!line.tool_calls.is_empty()).then(|| ToolUse::read(&raw));
                        let used = used.unwrap_or_default();
                        return Some(Logged::Line(self.id.clone(), Box::new(line), used));
                    }
                    Some(false) if self.owner == Owner::Unknown => self.owner = Owner::Another,
                    _ => {}
                }
            }
        }
        None
    }
}

impl Cause for notify::Error {
    fn kind(&self) -> String {
        match &self.kind {
            notify::ErrorKind::Io(cause) => Cause::kind(cause),
            _ => "watcher".to_owned(),
        }
    }
}

fn names(dir: &Path) -> impl Iterator<Item = OsString> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name())
}

fn watch(watcher: &mut Option<RecommendedWatcher>, dir: &Path) -> bool {
    watcher
        .as_mut()
        .is_some_and(|watcher| watcher.watch(dir, RecursiveMode::NonRecursive).is_ok())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn append(dir: &Path, chat: &str, text: &str) {
        fs::create_dir_all(dir.join(chat)).unwrap();
        let mut log = File::options()
            .create(true)
            .append(true)
            .open(dir.join(chat).join("log.jsonl"))
            .unwrap();
        log.write_all(text.as_bytes()).unwrap();
    }

    fn line(pid: u32, msg: &str) -> String {
        format!("{{\"pid\":{pid},\"msg\":\"{msg}\"}}\n")
    }

    fn drain(tail: &mut ChatTail) -> Vec<String> {
        let describe = |logged| match logged {
            Logged::Line(chat, line, _) => format!("{chat} {}", line.msg),
            Logged::TooLong => "too long".to_owned(),
        };
        let reduce = |raw: &[u8]| ChatLine::reduce(raw, &mut Default::default());
        std::iter::from_fn(|| tail.next(|pid| pid == Pid(1), reduce))
            .map(describe)
            .collect()
    }

    #[test]
    fn only_new_whole_lines_of_our_own_process_are_read() {
        let dir = tempfile::tempdir().unwrap();
        append(dir.path(), "old", &line(1, "before"));
        append(dir.path(), "continued", &line(1, "before"));
        let mut tail = ChatTail::new(dir.path().to_owned(), Some(&"continued".parse().unwrap()));

        append(dir.path(), "old", &line(1, "unrelated"));
        append(
            dir.path(),
            "continued",
            &(line(2, "theirs") + &line(1, "ours")),
        );
        append(dir.path(), "theirs", &line(2, "theirs"));
        append(dir.path(), "new", "not JSON\n{\"pid\":1,\"ms");
        assert_eq!(drain(&mut tail), ["continued ours"]);

        append(dir.path(), "new", "g\":\"halves\"}\r\n");
        assert_eq!(drain(&mut tail), ["new halves"]);
        assert_eq!(tail.followed.len(), 2);
    }

    #[test]
    fn a_line_past_the_limit_is_reported_and_skipped() {
        let dir = tempfile::tempdir().unwrap();
        let mut tail = ChatTail::new(dir.path().to_owned(), None);
        let padded = |length: usize| {
            line(1, "x").replacen('{', &format!("{{{}", " ".repeat(length - 19)), 1)
        };
        append(
            dir.path(),
            "a",
            &(padded(LINE_LIMIT) + &padded(LINE_LIMIT + 1) + &line(1, "after")),
        );
        assert_eq!(drain(&mut tail), ["a x", "too long", "a after"]);
    }
}
