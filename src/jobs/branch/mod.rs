//! `apply --branch`: commits a job's work on a new branch, and changes no file, index or other ref.
//!
//! `plan.rs` takes the user's uncommitted work out of the job's files and out of its commits. Nothing
//! is written until all of that is known to work.

mod plan;

use std::collections::BTreeMap;
use std::path::PathBuf;

use machine::files::{Input, Landing, ObjectId};
use machine::text::one_line;
use machine::{Code, JobId, Process, Refusal};
use serde::Serialize;
use store::{Job, Log};

use self::plan::Plan;
use super::apply::{check_ended, claim};
use super::piece::Piece;
use super::record::Record;
use super::work::{keep_up, lease_record};
use super::{Chain, Paths, copies};
use crate::Error;
use crate::files::{self, Contents, Git, Transaction, Workbench};
use crate::system::Environment;

/// The most characters of a commit's subject.
const LONGEST_SUBJECT: usize = 72;

/// What a caller asks of one such apply.
pub(crate) struct BranchOptions {
    pub(crate) name: String,
    pub(crate) paths: Paths,
    pub(crate) is_chain: bool,
    pub(crate) is_dry_run: bool,
    pub(crate) asker: Process,
}

/// What it did, or would do. docs/landing.md describes the fields.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Branched {
    #[serde(rename = "taskId")]
    pub(crate) job: JobId,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) chain: Vec<JobId>,
    pub(crate) target: PathBuf,
    #[serde(rename = "dryRun")]
    pub(crate) is_dry_run: bool,
    pub(crate) branch: String,
    /// The commit that the job began on.
    pub(crate) base: Option<ObjectId>,
    /// The new commits, oldest first.
    pub(crate) commits: Vec<ObjectId>,
    pub(crate) files: Vec<String>,
    /// Those of them with edits from commands' time, which may be the user's.
    pub(crate) unsure: Vec<String>,
    /// The changed files that git ignores, or that are in a nested repository.
    pub(crate) left_alone: Vec<String>,
    #[serde(flatten)]
    pub(crate) kept: Option<copies::Kept>,
}

/// Commits the work of a job, with that of the other jobs in its copy.
pub(crate) fn apply_to_branch(
    log: &Log,
    job: &Job,
    options: &BranchOptions,
    environment: &Environment,
) -> Result<Branched, Error> {
    let chain = Chain::around(log, job, options.is_chain)?;
    check_ended(&chain)?;
    let target = repository_for(job, &options.name, environment)?;
    let newest = chain.newest();
    let _claim = claim(log, newest, newest.copy().as_slice(), &options.asker)?;
    keep_up(log, newest, environment)?;

    let mut contents = Contents::open(log.dir())?;
    let piece = Piece::read(log, &chain.meant, environment, &mut contents)?;
    let transaction = contents.reading()?;
    let mut plan = Plan::new(&piece, &target, &options.paths, &transaction, environment)?;
    let doubtful = plan.changed.iter().filter(|path| piece.is_doubtful(path));
    let mut branched = Branched {
        job: job.id(),
        chain: chain.several(),
        target: job.target().to_owned(),
        is_dry_run: options.is_dry_run,
        branch: options.name.clone(),
        base: plan.base.clone(),
        commits: Vec::new(),
        files: plan.changed.iter().map(|path| path.to_string()).collect(),
        unsure: doubtful.map(|path| path.to_string()).collect(),
        left_alone: plan.left_behind.clone(),
        kept: None,
    };
    if plan.changed.is_empty() && plan.commits.is_empty() {
        return Err(nothing_to_commit(job).into());
    }
    if options.is_dry_run {
        return Ok(branched);
    }

    branched.commits = write(&plan, &chain.meant, &target, &transaction)?;
    let tip = branched
        .commits
        .last()
        .ok_or_else(|| nothing_to_commit(job))?;
    (target.create_branch(&options.name, tip)).map_err(files::Error::from)?;
    drop(transaction);
    if plan.is_whole {
        // An earlier apply may have put them into the files.
        let history = piece.newest().record.history();
        plan.left_behind
            .retain(|path| history.applied_at(path).is_none());
        let landing = Landing {
            branch: Some(options.name.clone()),
            replayed: plan.commits.last().map(|(commit, _)| commit.id.clone()),
            left_behind: plan.left_behind,
        };
        for job in &chain.meant {
            let _lease = lease_record(log, &job.files())?;
            let mut record = Record::read(log, job, &mut contents)?;
            record.tell(Input::Landed(landing.clone()));
            record.commit()?;
        }
        branched.kept = copies::let_go(log, newest, environment)?;
    }
    Ok(branched)
}

/// The Target's repository, if a branch of this name can be made there.
fn repository_for(job: &Job, name: &str, environment: &Environment) -> Result<Git, Error> {
    let refuse = |why: String| {
        Err(Code::BadBranch
            .because(why + ". Nothing was written.")
            .into())
    };
    let Some(git) = Git::at(job.target(), environment) else {
        let target = job.target().display();
        return refuse(format!(
            "{target} is no git repository, or git is not installed"
        ));
    };
    if let Some(flaw) = git.check_new_branch(name).map_err(files::Error::from)? {
        return refuse(format!("{:?} {flaw}", one_line(name, 100)));
    }
    if !git.has_identity().map_err(files::Error::from)? {
        return refuse(
            "git doesn't know who you are. Set user.name and user.email with `git config`"
                .to_owned(),
        );
    }
    Ok(git)
}

fn nothing_to_commit(job: &Job) -> Refusal {
    Code::BadBranch.because(format!(
        "{job} has no change that git could take, so no branch was made."
    ))
}

/// Adds the commits to the repository, and returns them. One that would change nothing is left out.
fn write(
    plan: &Plan,
    jobs: &[Job],
    target: &Git,
    transaction: &Transaction<'_>,
) -> Result<Vec<ObjectId>, files::Error> {
    let is_own = |id: &&ObjectId| plan.commits.iter().any(|(commit, _)| commit.id == **id);
    let parents = plan.commits.iter().flat_map(|(commit, _)| &commit.parents);
    let older = parents.filter(|id| !is_own(id)).chain(&plan.base);
    target.fetch_missing(&plan.source, older.collect())?;

    let bench = Workbench::new(target, transaction)?;
    let is_same_tree = |tree: &ObjectId, parents: &[ObjectId]| match parents {
        [parent] => target.tree_of(parent).map(|old| old == *tree),
        _ => Ok(false),
    };
    let trailers = jobs
        .iter()
        .map(|job| format!("Pi-Freebuff-{}: {}\n", job.id().noun(), job.id()));
    let trailers: String = trailers.collect();
    let mut made = Vec::new();
    let mut replayed = BTreeMap::<&ObjectId, ObjectId>::new();
    let mut tip = plan.base.clone();
    for (commit, files) in &plan.commits {
        let parent = |old| replayed.get(old).unwrap_or(old).clone();
        let parents = Vec::from_iter(commit.parents.iter().map(parent));
        let tree = bench.write_tree(transaction, parents.first(), files)?;
        // It had nothing but the user's work.
        let new = if !commit.paths.is_empty() && is_same_tree(&tree, &parents)? {
            parents[0].clone()
        } else {
            let message = format!("{}\n\n{trailers}", commit.message.trim_end());
            made.push(target.commit(&tree, &parents, &message, Some(commit))?);
            made[made.len() - 1].clone()
        };
        replayed.insert(&commit.id, new.clone());
        tip = Some(new);
    }

    let tree = bench.write_tree(transaction, tip.as_ref(), &plan.files)?;
    if !is_same_tree(&tree, tip.as_slice())? {
        let message = format!(
            "{}\n\n{trailers}",
            one_line(jobs[0].title(), LONGEST_SUBJECT)
        );
        made.push(target.commit(&tree, tip.as_slice(), &message, None)?);
    }
    Ok(made)
}
