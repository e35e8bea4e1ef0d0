//! The manual: its links lead somewhere, and the guide can be followed.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What a Markdown file has that can go stale.
#[derive(Default)]
struct Page {
    links: Vec<String>,
    /// As GitHub makes them from the headings.
    anchors: Vec<String>,
    code_lines: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let markdown = fs::read_to_string(path).unwrap();
        let mut page = Self::default();
        let mut text = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_)) => text.clear(),
                Event::Text(part) | Event::Code(part) => text += &part,
                Event::End(TagEnd::Heading(_)) => {
                    text.retain(|sign| sign.is_alphanumeric() || " -_".contains(sign));
                    page.anchors.push(text.to_lowercase().replace(' ', "-"));
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.code_lines.extend(text.lines().map(Into::into))
                }
                _ => {}
            }
        }
        page
    }
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let folders = ["", "docs", "docs/adr"].map(|folder| Path::new(ROOT).join(folder));
    let entries = folders
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension() == Some("md".as_ref()))
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for path in pages() {
        for link in Page::read(&path).links {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => path.clone(),
                _ => path.with_file_name(file),
            };
            let has_anchor = || Page::read(&target).anchors.contains(&anchor.to_owned());
            let leads_there = target.exists() && (anchor.is_empty() || has_anchor());
            if !leads_there && !link.starts_with("https://") {
                broken.push(format!("{link} in {}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[cfg(unix)]
#[test]
fn the_commands_of_the_guide_succeed_in_their_order() {
    use serde_json::json;

    use crate::support::BINARY;
    use crate::support::project::Project;

    let mut project = Project::new();
    let writing = |when, path, text| {
        let write = json!({"write": {"path": path, "text": text}});
        json!({"when": when, "steps": [write, {"answer": "Done."}]})
    };
    project.0.script["turns"] = json!([
        writing("Cart totals", "src/cart.js", "cents\n"),
        writing("the tax", "src/tax.js", "rounded\n"),
        writing("the prices", "src/prices.js", "moved\n"),
    ]);
    project.fake("npm", "");
    let folders = [&project.path("bin"), Path::new(BINARY).parent().unwrap()].map(Path::to_owned);
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&path)));
    let path = path.unwrap();
    let follow = |line: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", line]).current_dir(project.target());
        let output = shell
            .envs(project.env().iter())
            .env("PATH", &path)
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    };

    let guide = Page::read(&Path::new(ROOT).join("docs/guide.md"));
    let lines = guide
        .code_lines
        .iter()
        .map(|line| line.trim_start_matches("$ "));
    let commands = Vec::from_iter(lines.filter(|line| line.starts_with("pi-freebuff ")));
    let isolate = commands.iter().find(|line| line.contains("--isolate"));
    for command in &commands {
        // These take the place of the apply before them, so each needs work that waits.
        if command.contains("--branch") || command.contains("discard") {
            project.sh("rm -f src/prices.js");
            follow(isolate.unwrap());
        }
        follow(command);
    }
    assert_eq!(
        project.sh("cat src/*; git show prices:src/prices.js"),
        "cents\nrounded\nmoved\n"
    );
}
