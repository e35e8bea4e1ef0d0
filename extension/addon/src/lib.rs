//! The N-API surface. Everything crosses it as JSON text, which `extension/addon.ts` gives types.
//!
//! Nothing here may end the host: a function that isn't async catches its panics, and every
//! callback is weak, so that it keeps no process alive.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};
use napi_derive::napi;
use pi_freebuff::config::Config;
use pi_freebuff::system::person::{Asked, Dialogs, Person, Question};
use pi_freebuff::tools::workers::ToolCall;
use pi_freebuff::tools::{self, Abort, Caller, Extension, Feed, Interim, Poll, tasks};
use pi_freebuff::workers::agent::Pulse;
use pi_freebuff::{cli, freebuff};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

/// An addon is loaded once in a process, and never unloaded.
static EXTENSION: LazyLock<Extension> = LazyLock::new(Extension::default);

type Callback = ThreadsafeFunction<String, (), String, Status, false, true>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    /// A call of a `freebuff_*` tool.
    TaskTool(tasks::Tool),
    /// A call of a `worker_*` tool.
    WorkerTool(ToolCall),
    /// All that follows `/freebuff`.
    Command(String),
    /// A Worker's slash command, from its name on.
    WorkerCommand(String),
    /// Whether freebuff is installed.
    Setup {},
    /// What the session should show.
    Poll(Poll),
    /// The host is back in a session, without the messages that were waiting there.
    Reenter(Feed),
    /// How a Worker's own agent is, in return for its next order.
    Pulse(Pulse),
    /// These sessions are closing. If they are the `last`, so is the process.
    Leave { sessions: Vec<String>, last: bool },
}

/// The extension looks for this text in a file before it loads it.
#[napi(catch_unwind)]
pub fn stamp() -> &'static str {
    concat!("pi-freebuff-sources:", env!("SOURCE_HASH"))
}

/// `nudge` is called whenever a session may have something new to show.
#[napi(catch_unwind)]
pub fn start(nudge: Callback) {
    // A panic comes back as an error or an Abandoned Task. Its text would tear the host's screen.
    std::panic::set_hook(Box::new(|_| {}));
    pi_freebuff::trace::start();
    EXTENSION.listen(move || {
        nudge.call(String::new(), NonBlocking);
    });
}

/// What an exit would cancel, in words.
#[napi(catch_unwind)]
pub fn before_leaving() -> Option<String> {
    EXTENSION.before_leaving()
}

/// For an exit that can't wait for a promise. It returns what the person has yet to be told.
#[napi(catch_unwind)]
pub fn shutdown() -> Option<String> {
    EXTENSION.shutdown();
    EXTENSION.farewell()
}

/// One operation, which can be aborted while it runs.
#[napi]
#[derive(Default)]
pub struct Call {
    aborts: watch::Sender<Option<Abort>>,
    asker: Asker,
}

/// Where the answer goes, while a question is open.
type Asker = Arc<Mutex<Option<mpsc::Sender<String>>>>;

/// The dialogs of the session that has made a call.
struct InSession {
    asker: Asker,
    interim: Arc<Callback>,
}

impl InSession {
    fn ask<Answer: DeserializeOwned>(&self, question: &Interim<'_>) -> Option<Answer> {
        let (answers, answer) = mpsc::channel();
        *self.asker.lock().unwrap_or_else(PoisonError::into_inner) = Some(answers);
        if self.interim.call(json!(question).to_string(), NonBlocking) != Status::Ok {
            return None;
        }
        serde_json::from_str(&answer.recv().ok()?).ok()
    }
}

impl Dialogs for InSession {
    fn confirm(&self, question: &Question<'_>) -> Option<bool> {
        self.ask(&Interim::Question(question))
    }

    fn choose(&self, questions: &[Asked]) -> Option<Vec<String>> {
        self.ask(&Interim::Choices(questions))
    }
}

#[napi]
impl Call {
    /// A call that has not run yet.
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// `esc` is false when the person only typed a message.
    #[napi(catch_unwind)]
    pub fn abort(&self, esc: bool) {
        self.aborts
            .send_replace(Some(if esc { Abort::Esc } else { Abort::Steered }));
    }

    /// Answers the open question, with `null` if nobody has given an answer.
    #[napi(catch_unwind)]
    pub fn answer(&self, answer: String) {
        if let Some(asker) = self
            .asker
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
        {
            // The call may have been given up since it asked.
            let _ = asker.send(answer);
        }
    }

    /// `request` is a caller and an operation. `interim` gets what comes before the result.
    #[napi]
    pub async fn run(&self, request: String, interim: Callback) -> napi::Result<String> {
        let (caller, operation): (Caller, Operation) =
            serde_json::from_str(&request).map_err(failure)?;
        let interim = Arc::new(interim);
        let person = self.person(&caller, Arc::clone(&interim));
        let emit = |message: Interim<'_>| {
            interim.call(json!(message).to_string(), NonBlocking);
        };
        let call = tools::Call {
            extension: &EXTENSION,
            caller: &caller,
            aborts: self.aborts.subscribe(),
            person: person.clone(),
            emit: &emit,
        };
        let result = match operation {
            Operation::TaskTool(tool) => json!(call.task_tool(tool).await),
            Operation::WorkerTool(tool) => json!(call.worker_tool(tool).await),
            Operation::WorkerCommand(line) => json!(call.worker_command(&line).await),
            Operation::Command(line) => {
                blocking(move || cli::slash_command(&line, caller.as_person(person))).await?
            }
            Operation::Setup {} => blocking(move || find_freebuff(&caller)).await?,
            Operation::Poll(poll) => blocking(move || EXTENSION.poll(&caller, &poll)).await?,
            Operation::Reenter(feed) => blocking(move || EXTENSION.reenter(&caller, feed)).await?,
            Operation::Pulse(pulse) => blocking(move || EXTENSION.pulse(&caller, pulse)).await?,
            Operation::Leave { last: true, .. } => blocking(|| EXTENSION.shutdown()).await?,
            Operation::Leave { sessions, .. } => {
                blocking(move || EXTENSION.leave(&sessions)).await?
            }
        };
        Ok(result.to_string())
    }
}

impl Call {
    fn person(&self, caller: &Caller, interim: Arc<Callback>) -> Person {
        let asker = Arc::clone(&self.asker);
        if caller.attended {
            Person::behind(InSession { asker, interim }, &caller.environment())
        } else {
            Person::default()
        }
    }
}

async fn blocking<T: Serialize>(work: impl FnOnce() -> T + Send + 'static) -> napi::Result<Value> {
    tokio::task::spawn_blocking(|| json!(work()))
        .await
        .map_err(failure)
}

/// Its path, or why there is none.
fn find_freebuff(caller: &Caller) -> String {
    let config = Config::load(&caller.environment()).map_err(|refusal| refusal.message);
    config
        .and_then(|config| freebuff::find_freebuff(&config).map_err(|error| error.to_string()))
        .map_or_else(|missing| missing, |path| path.display().to_string())
}

fn failure(error: impl ToString) -> napi::Error {
    napi::Error::from_reason(error.to_string())
}
