//! The paths that a command's output says it was not allowed to use.
//!
//! The kernel tells nobody else of a refused write. So this goes by how programs word the error, and
//! the host then keeps the paths that only the confinement can explain.

/// `EACCES` as the C library words it in common languages, and as Java does. In lower case.
const WORDINGS: [&str; 11] = [
    "permission denied",
    "accessdeniedexception",
    "keine berechtigung",
    "permission non accordée",
    "permiso denegado",
    "permissão negada",
    "permesso negato",
    "отказано в доступе",
    "权限不够",
    "許可がありません",
    "허가 거부",
];
/// What ssh adds to those words.
const NO_LOGIN: &str = "(publickey";
const QUOTES: [(char, char); 6] = [
    ('\'', '\''),
    ('"', '"'),
    ('`', '`'),
    ('‘', '’'),
    ('„', '“'),
    ('«', '»'),
];
/// How far above the error its path may stand, as in Cargo's `Caused by:`.
const LINES_BACK: usize = 3;
const MOST_PATHS: usize = 100;

/// As the output has them, so they may be relative.
pub(super) fn denied_paths(output: &str) -> Vec<&str> {
    let lines: Vec<_> = output.lines().collect();
    let paths_near = |number: usize| {
        let upwards = lines[..=number].iter().rev().take(LINES_BACK + 1);
        let mut found = upwards.map(|line| paths_in(line));
        found.find(|paths| !paths.is_empty()).unwrap_or_default()
    };
    (0..lines.len())
        .filter(|&number| is_denial(lines[number]) && !lines[number].contains(NO_LOGIN))
        .flat_map(paths_near)
        .take(MOST_PATHS)
        .collect()
}

fn is_denial(text: &str) -> bool {
    let text = text.to_lowercase();
    WORDINGS.iter().any(|wording| text.contains(wording))
}

/// The texts in quotes, or else what the line names last.
fn paths_in(line: &str) -> Vec<&str> {
    let all = quoted(line);
    // git names a ref, and then its file.
    let is_ref = |name: &str| {
        all.iter()
            .any(|path| path.ends_with(&format!("/{name}.lock")))
    };
    let mut paths = all.clone();
    paths.retain(|path| !is_denial(path) && !is_ref(path));
    if paths.is_empty() {
        paths.extend(unquoted(line));
    }
    paths
}

/// A quote only opens after a space, as `can't` has one too.
fn quoted(line: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = line;
    while let Some((_, after_space)) = rest.split_once(' ') {
        let split = |&(opening, closing)| after_space.strip_prefix(opening)?.split_once(closing);
        let (inside, behind) = QUOTES.iter().find_map(split).unzip();
        found.extend(inside.map(str::trim));
        rest = behind.unwrap_or(after_space);
    }
    found
}

/// The path in `sh: 1: cannot create /a b: Permission denied` or in `Error: /a (Permission denied)`.
fn unquoted(line: &str) -> Option<&str> {
    let parts = line.split(": ").flat_map(|part| part.split(" ("));
    let is_cause = |part: &str| is_denial(part) || part.starts_with("os error");
    let part = parts.filter(|part| !is_cause(part)).last()?;
    match part.find(" /") {
        _ if part.starts_with('/') => Some(part),
        Some(space) => Some(&part[space + 1..]),
        // A shell names a relative path as it was typed.
        None if line.split(": ").next()?.ends_with("sh") => part.split_whitespace().next_back(),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_programs_wording_gives_the_path() {
        for output in [
            "rm: cannot remove '/h/a b': Permission denied",
            "mkdir: cannot create directory ‘/h/a b’: Permission denied",
            "touch: can't open '/h/a b': Permission denied",
            "rm: das Entfernen von '/h/a b' ist nicht möglich: Keine Berechtigung",
            "/bin/sh: 1: cannot create /h/a b: Permission denied",
            "bash: line 1: /h/a b: Permission denied",
            "go: could not create module cache: mkdir /h/a b: permission denied",
            "error: could not lock config file /h/a b: Permission denied",
            "Error: EACCES: permission denied, mkdir '/h/a b'",
            "PermissionError: [Errno 13] Permission denied: '/h/a b'",
            "java.io.FileNotFoundException: /h/a b (Permission denied)",
            "java.nio.file.AccessDeniedException: /h/a b",
            "error: failed to create `/h/a b`\n\nCaused by:\n  Permission denied (os error 13)",
            "error: Failed to write: /h/a b\n  Caused by: Permission denied (os error 13)",
        ] {
            assert_eq!(denied_paths(output), ["/h/a b"], "{output}");
        }
        assert_eq!(
            denied_paths("sh: 1: cannot create new.txt: Permission denied"),
            ["new.txt"]
        );
        assert_eq!(
            denied_paths(
                "cannot lock ref 'a/b': Unable to create '/h/a/b.lock': Permission denied"
            ),
            ["/h/a/b.lock"]
        );
        assert_eq!(
            denied_paths("mv: cannot move 'é' to '../é': Permission denied"),
            ["é", "../é"]
        );
    }

    #[test]
    fn other_errors_give_none() {
        for output in [
            "rm: cannot remove '/h/a': No such file or directory",
            "git@example.com: Permission denied (publickey).",
            "Permission denied",
        ] {
            assert_eq!(denied_paths(output), [""; 0], "{output}");
        }
    }
}
