//! The files machine: when it takes snapshots, whose each edit is, what is lost, and what is undone.

use insta::assert_snapshot;
use machine::files::{
    Candidate, Damage, Digest, Direction, Expectation, Files, Findings, GitDamage, GitEdit,
    GitHarm, Harm, Hindrance, Input, Kept, ObjectId, Occasion, Reach, Remains, Repository,
    RepositoryChange, Request, Snapshot, SnapshotId, Source, Start, Step, Taken, ToolWrite, Work,
    Writing,
};
use machine::{Machine, Millis};

use crate::story::Story;

fn id() -> SnapshotId {
    SnapshotId("id".to_owned())
}

fn names(paths: &[&str]) -> Vec<String> {
    paths.iter().map(|&path| path.to_owned()).collect()
}

fn working(is_copy: bool) -> Story<Files> {
    working_in(is_copy, Vec::new())
}

fn working_in(is_copy: bool, repositories: Vec<Repository>) -> Story<Files> {
    let start = Start {
        job: "task-1".parse().unwrap(),
        root: "/project".into(),
        is_copy,
        is_original: false,
        first: Snapshot {
            id: id(),
            occasion: Occasion::Paste,
            begun_at: Millis(0),
            refs: None,
            repositories,
        },
    };
    let mut story = Story::new(&start, Input::Saved);
    story.input("the turn begins", Input::TurnBegan(Millis(0)));
    story
}

impl Story<Files> {
    fn step_ends(&mut self, what: &str, reach: Reach, writes: &[&str]) -> &mut Self {
        let steps = self.machine.history().activity().steps();
        let write = |path| ToolWrite {
            path,
            is_targeted: true,
        };
        let step = Step {
            is_main: true,
            began: steps.last().map_or(Millis(0), |last| last.ended),
            next_began: self.now,
            reach,
            writes: names(writes).into_iter().map(write).collect(),
            ..Step::default()
        };
        self.input(what, Input::Step(step)).wait(0)
    }

    fn taken(&self, changed: &[&str]) -> Taken {
        Taken {
            is_whole: false,
            changed: names(changed),
            ..Taken::whole(id(), self.now)
        }
    }

    fn snapshot_shows(&mut self, changed: &[&str]) -> &mut Self {
        let taken = Input::Snapshot(Box::new(self.taken(changed)));
        self.input(&format!("a snapshot: {changed:?}"), taken)
    }

    /// A save, with the snapshot that follows it.
    fn saves(&mut self, path: &str) -> &mut Self {
        self.wait(1000)
            .input(&format!("{path} is saved"), Input::Saved);
        self.wait(200).snapshot_shows(&[path]).wait(1000)
    }

    /// A step of a file tool, whose file is or is not as its arguments say.
    fn tool_writes(&mut self, path: &str, is_as_expected: bool) -> &mut Self {
        self.wait(1000).step_ends(
            &format!("a tool has written {path}"),
            Reach::Nothing,
            &[path],
        );
        let mut taken = self.taken(&[path]);
        taken.expected.push(Expectation {
            path: path.to_owned(),
            snapshot: self.machine.history().snapshots().len() as u32,
            source: Source::Calls(0..1),
            expected: Digest(true.to_string()),
            found: Digest(is_as_expected.to_string()),
        });
        let what = format!("a snapshot: {path}, as expected: {is_as_expected}");
        self.input(&what, Input::Snapshot(Box::new(taken)))
    }

    fn command_changes(&mut self, paths: &[&str]) -> &mut Self {
        self.wait(1000)
            .step_ends("a command has run", Reach::Step, &[]);
        self.snapshot_shows(paths).wait(300).snapshot_shows(&[])
    }

    fn concludes(&mut self, last: Taken, damage: Vec<Damage>) -> &mut Self {
        self.concludes_with(last, damage, Vec::new())
    }

    fn concludes_with(
        &mut self,
        last: Taken,
        damage: Vec<Damage>,
        git_damage: Vec<GitDamage>,
    ) -> &mut Self {
        let work = Box::new(Work::between(&id(), &id()));
        self.input("the work is wanted", Input::Conclude)
            .input("the last snapshot", Input::Snapshot(Box::new(last)))
            .input(
                "the measurements",
                Input::Measured(Box::new(Findings {
                    work,
                    damage,
                    git_damage,
                })),
            )
    }

    fn ends(&mut self, damage: Vec<Damage>) -> &mut Self {
        let last = self.taken(&[]);
        self.input("the turn ends", Input::TurnEnded)
            .concludes(last, damage)
    }

    fn asks(&mut self, direction: Direction, takes_all: bool, files: &[Candidate]) -> &mut Self {
        let request = Request {
            direction,
            takes_all,
            candidates: files.to_vec(),
        };
        self.input(
            &format!("{direction}, all: {takes_all}"),
            Input::Request(request),
        )
    }

    fn plans(&mut self, paths: &[&str]) -> &mut Self {
        let writing = Writing {
            direction: self.machine.history().choice().direction,
            before: id(),
            paths: names(paths),
            merged: Vec::new(),
        };
        self.input("the plan", Input::Planned(writing))
    }
}

fn file(path: &str, remains: &[Remains]) -> Candidate {
    Candidate {
        path: path.to_owned(),
        remains: remains.to_vec(),
        ..Candidate::default()
    }
}

#[test]
fn a_snapshot_follows_each_step_and_comes_within_a_second_of_a_save() {
    let mut story = working(false);
    story.saves("a").command_changes(&["b"]);
    story.input("a save at once", Input::Saved).wait(1000);
    story.step_ends(
        "a step ends while that snapshot is taken",
        Reach::Nothing,
        &[],
    );
    story
        .wait(50)
        .input("it fails", Input::SnapshotFailed)
        .wait(1000);
    assert_eq!(story.machine.next_timer(), None);
    assert_snapshot!(story.text);
}

#[test]
fn an_edit_is_the_agents_only_with_a_sign_of_that() {
    let mut story = working(false);
    story
        .saves("shared")
        .tool_writes("shared", true)
        .tool_writes("mixed", false);
    story.command_changes(&["built"]).saves("after-the-command");
    story
        .step_ends("a step only looks", Reach::Nothing, &[])
        .snapshot_shows(&[])
        .wait(1000);
    story
        .step_ends("a background job starts", Reach::Background, &[])
        .snapshot_shows(&[]);
    story.wait(300).snapshot_shows(&[]).saves("during-the-job");
    story
        .input("no command runs", Input::Running(false))
        .wait(300)
        .snapshot_shows(&[]);
    story
        .saves("after-the-job")
        .input("the turn ends", Input::TurnEnded);
    let last = Taken {
        unreported: names(&["never-reported"]),
        ..story.taken(&["never-reported"])
    };
    assert_snapshot!(story.concludes(last, Vec::new()).text);
}

#[test]
fn a_step_that_was_cut_short_may_have_run_anything_but_not_long_after() {
    let mut story = working(false);
    let last = Taken {
        after_end: names(&["later"]),
        ..story.taken(&["during", "later"])
    };
    story.input("the host is found dead", Files::owner_died());
    assert_snapshot!(
        story
            .input("the late snapshot", Input::Snapshot(Box::new(last)))
            .text
    );
}

#[test]
fn only_what_a_person_would_call_lost_raises_the_alarm() {
    let damage = |path: &str, harm| Damage {
        path: path.to_owned(),
        harm,
        held_in: 0,
        is_covered: false,
    };
    let text = |gone| Harm::Text {
        uncommitted: 10,
        gone,
    };
    let binary = |after| Harm::Binary { before: 10, after };
    let damage = vec![
        damage("half-gone", text(5)),
        damage("mostly-gone", text(6)),
        damage("halved", binary(5)),
        damage("cut", binary(4)),
        damage("reverted", Harm::Reverted),
        damage(".env", Harm::Setting),
        damage("wiped", Harm::Passing { saved: 1, gone: 1 }),
    ];
    let mut in_target = working(false);
    let mut in_copy = working(true);
    in_target.ends(damage.clone());
    in_copy.ends(damage);
    assert!(
        in_copy
            .machine
            .history()
            .work()
            .unwrap()
            .lost_work
            .is_empty()
    );
    assert_snapshot!(format!("{}\nIn a copy:\n{}", in_target.text, in_copy.text));
}

#[test]
fn an_undo_takes_what_is_surely_the_agents_and_an_apply_puts_that_back() {
    let mut story = working(false);
    story
        .saves("mine")
        .tool_writes("tool", true)
        .tool_writes("formatted", true);
    story.tool_writes("ignored", true);
    story
        .command_changes(&["deleted", "formatted", "moved", "new", "unheld"])
        .ends(Vec::new());
    let files = [
        file("deleted", &[Remains::Nothing]),
        file("formatted", &[Remains::NewText]),
        Candidate {
            is_ignored: true,
            ..file("ignored", &[])
        },
        file("mine", &[]),
        file("moved", &[Remains::Duplicate]),
        file("new", &[Remains::NewText]),
        file("tool", &[]),
        file("unheld", &[Remains::Unheld]),
    ];
    let entangled = Input::Hindered(vec![("formatted".to_owned(), Hindrance::Entangled)]);
    story.skip_so_far().asks(Direction::Undo, false, &files);
    story.input("the tool's edit is under the formatter's", entangled);
    story
        .plans(&["deleted", "moved", "tool"])
        .input("written", Input::Written(Vec::new()));
    story
        .asks(Direction::Apply, false, &files)
        .asks(Direction::Undo, true, &files);
    assert_snapshot!(story.text);
}

#[test]
fn an_undo_that_was_killed_is_neither_done_nor_undone() {
    let mut story = working(false);
    let files = [file("a", &[])];
    story.tool_writes("a", true).ends(Vec::new()).skip_so_far();
    story.asks(Direction::Undo, false, &files).plans(&["a"]);
    story
        .asks(Direction::Apply, false, &files)
        .asks(Direction::Undo, false, &files);
    story
        .plans(&["a"])
        .input("written", Input::Written(Vec::new()));
    assert_snapshot!(story.asks(Direction::Undo, false, &files).text);
}

fn branch(name: &str, before: Option<&str>, after: Option<&str>) -> GitEdit {
    GitEdit::Ref {
        name: format!("refs/heads/{name}"),
        before: before.map(|id| ObjectId(id.to_owned())),
        after: after.map(|id| ObjectId(id.to_owned())),
        is_forward: false,
    }
}

#[test]
fn edits_to_a_repository_get_authors_as_files_do_and_only_some_are_losses() {
    let kept = Kept {
        snapshot: id(),
        is_linked: true,
    };
    let repository = Repository {
        folder: String::new(),
        git_dir: ".git".to_owned(),
        worktree: None,
        pointer: None,
        first: kept.clone(),
    };
    let mut story = working_in(false, vec![repository]);
    let shows = |story: &mut Story<Files>, what, edits| {
        let mut taken = story.taken(&[]);
        taken.repositories.push(RepositoryChange {
            repository: 0,
            kept: kept.clone(),
            edits,
        });
        story.input(what, Input::Snapshot(Box::new(taken)));
    };
    story
        .wait(1000)
        .input("git was used", Input::Saved)
        .wait(200);
    let mine = vec![branch("mine", Some("1"), None)];
    shows(&mut story, "the branch mine is gone", mine);
    story.wait(1000).step_ends("a look", Reach::Nothing, &[]);
    story.snapshot_shows(&[]).wait(1000);
    story.step_ends("a command has run", Reach::Step, &[]);
    let edits = vec![
        branch("work", Some("2"), None),
        branch("rebased", Some("3"), Some("4")),
    ];
    shows(&mut story, "work is gone, and rebased has moved", edits);

    let commits = |unmatched| GitHarm::Commits {
        unreachable: 3,
        unmatched,
    };
    let stash = |message: &str, gone| GitHarm::Stash {
        message: message.to_owned(),
        total: 10,
        gone,
    };
    let keys = names(&["core.hookspath"]);
    let damage = [
        ("refs/heads/work", "the branch work", commits(3)),
        ("refs/heads/rebased", "the branch rebased", commits(0)),
        ("refs/stash", "the stash", stash("popped", 1)),
        ("refs/stash", "the stash", stash("dropped", 9)),
        (".git/config", ".git/config", GitHarm::Settings { keys }),
    ];
    let damage = damage.map(|(name, subject, harm)| GitDamage {
        name: name.to_owned(),
        subject: subject.to_owned(),
        harm,
    });
    let last = story.taken(&[]);
    story
        .input("the turn ends", Input::TurnEnded)
        .concludes_with(last, Vec::new(), damage.to_vec());
    let lost = &story.machine.history().work().unwrap().lost_from_git;
    assert_snapshot!(format!("{}\n{lost:#?}", story.text));
}
