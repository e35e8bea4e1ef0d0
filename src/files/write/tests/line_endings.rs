//! Files whose line endings were converted, as git does when it checks them out.

use super::{Job, remove};

/// What an undo of the change from `first` to `last` makes of `now`. There is nothing after a
/// conflict.
fn undone(first: Option<&str>, last: Option<&str>, now: &str) -> Option<String> {
    let mut job = Job::new(
        |scene| first.into_iter().for_each(|text| scene.write("a", text)),
        |scene| match last {
            Some(text) => scene.write("a", text),
            None => remove(scene, "a"),
        },
    );
    job.scene.write("a", now);
    if job.plan().has_conflicts() {
        return None;
    }
    job.undo(&[]);
    Some(job.read("a"))
}

#[test]
fn a_new_file_is_deleted_unless_more_than_its_endings_changed() {
    let undone = |now| undone(None, Some("1\n2\n"), now);
    assert_eq!(undone("1\r\n2\r\n").unwrap(), "(missing)");
    assert_eq!(undone("1\r\n2\r\nmine\r\n"), None);
}

#[test]
fn a_deleted_file_that_is_back_with_other_endings_stays() {
    assert_eq!(undone(Some("1\n"), None, "1\r\n").unwrap(), "1\r\n");
}

#[test]
fn a_merge_keeps_the_endings_that_the_file_was_given() {
    let to_crlf = |now| undone(Some("1\n2\n3"), Some("one\n2\n3"), now);
    assert_eq!(to_crlf("one\r\n2\r\n3").unwrap(), "1\r\n2\r\n3");
    assert_eq!(to_crlf("one\r\n2\r\nmine").unwrap(), "1\r\n2\r\nmine");
    assert_eq!(to_crlf("mine\r\n2\r\n3"), None);

    let from_mixed = undone(Some("1\r\n2\r\n"), Some("1\r\nnew\n2\r\n"), "1\nnew\n2\n");
    assert_eq!(from_mixed.unwrap(), "1\n2\n");
}

#[test]
fn a_conversion_is_itself_undone() {
    let exactly = undone(Some("1\r\n2\n"), Some("1\n2\n"), "1\n2\n");
    assert_eq!(exactly.unwrap(), "1\r\n2\n");
    let under_an_edit = undone(Some("1\r\n2\r\n"), Some("1\n2\n"), "1\nmine\n");
    assert_eq!(under_an_edit.unwrap(), "1\r\nmine\r\n");
}
