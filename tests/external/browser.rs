//! A headless browser with an exported page in it. Any error in the page, and any request, fails the test.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use pi_freebuff::system::Environment;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::omp::PACKAGE;
use crate::packages::{BUN, PUPPETEER};
use crate::support::Scratch;

pub(crate) fn chromium() -> Option<PathBuf> {
    first_on_path(&["chromium", "chromium-browser", "google-chrome"])
}

pub(crate) fn firefox() -> Option<PathBuf> {
    first_on_path(&["firefox", "firefox-esr"])
}

fn first_on_path(names: &[&str]) -> Option<PathBuf> {
    (names.iter()).find_map(|name| Environment::current().find(name))
}

pub(crate) struct Browser {
    driver: Child,
    replies: BufReader<ChildStdout>,
    home: TempDir,
}

impl Drop for Browser {
    /// The driver closes the browser when its input ends.
    fn drop(&mut self) {
        self.driver.wait().unwrap();
    }
}

impl Browser {
    pub(crate) fn chromium() -> Self {
        Self::start("chrome", &chromium().unwrap())
    }

    pub(crate) fn firefox() -> Self {
        Self::start("firefox", &firefox().unwrap())
    }

    fn start(name: &str, program: &Path) -> Self {
        let home = TempDir::new().unwrap();
        let mut driver = Command::new(&*BUN)
            .arg(format!("{PACKAGE}/tests/external/browser.ts"))
            .args([PUPPETEER.as_path(), name.as_ref(), program])
            .env("HOME", home.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(driver.stdout.take().unwrap());
        Self {
            driver,
            replies,
            home,
        }
    }

    #[track_caller]
    pub(crate) fn call(&mut self, call: Value) -> Value {
        writeln!(self.driver.stdin.as_ref().unwrap(), "{call}").unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let mut reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["faults"], json!([]));
        reply["value"].take()
    }

    /// Gives the milliseconds until its controls work. `browser.ts` has the `options`.
    #[track_caller]
    pub(crate) fn open(&mut self, page: &Path, options: Value) -> f64 {
        self.call(json!(["open", page, options])).as_f64().unwrap()
    }

    /// Opens what `export --html` gives with these further arguments.
    #[track_caller]
    pub(crate) fn export(&mut self, scratch: &Scratch, arguments: &[&str]) {
        let html = scratch.text(&[&["export", "--html"], arguments].concat());
        assert!(html.is_ascii() && !html.is_empty());
        fs::write(self.home.path().join("page.html"), html).unwrap();
        self.reopen(json!({}));
    }

    #[track_caller]
    pub(crate) fn reopen(&mut self, options: Value) {
        self.open(&self.home.path().join("page.html"), options);
    }

    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str) {
        self.call(json!(["click", selector]));
    }

    #[track_caller]
    pub(crate) fn press(&mut self, key: &str) {
        self.call(json!(["press", key]));
    }

    #[track_caller]
    pub(crate) fn evaluate(&mut self, code: &str) -> Value {
        self.call(json!(["evaluate", code]))
    }

    #[track_caller]
    pub(crate) fn until(&mut self, code: &str) {
        self.call(json!(["until", code]));
    }

    #[track_caller]
    pub(crate) fn back(&mut self) {
        self.evaluate(
            "new Promise((done) => { onpopstate = () => setTimeout(done); history.back(); })",
        );
    }

    /// The words of each element that matches, with one space between them.
    #[track_caller]
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let texts = format!("{all}.map((node) => node.textContent.replace(/\\s+/g, ' ').trim())");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_says(&mut self, selector: &str, words: &str) {
        let text = self.texts(selector).join("\n");
        assert!(text.contains(words), "{selector} lacks {words:?}: {text}");
    }

    /// Searches as a person does, and gives the places and the lines that are listed.
    #[track_caller]
    pub(crate) fn search(&mut self, words: &str) -> Vec<String> {
        self.evaluate("document.activeElement.blur()");
        self.press("/");
        self.call(json!(["type", words]));
        self.texts("#found p")
    }

    /// Whether these words are in the element, and can be seen with nothing over them.
    #[track_caller]
    pub(crate) fn shows(&mut self, selector: &str, words: &str) -> bool {
        const SHOWS: &str =
            "(selector, words) => [...document.querySelectorAll(selector)].some((part) => {
            const texts = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
            while (texts.nextNode()) {
                const [node, range] = [texts.currentNode, new Range()];
                const start = node.data.indexOf(words);
                if (start < 0) continue;
                range.setStart(node, start);
                range.setEnd(node, start + words.length);
                const isSeen = ({ left, right, top, bottom }) => [left + 2, right - 2].every((x) =>
                    node.parentNode.contains(document.elementFromPoint(x, (top + bottom) / 2)));
                const boxes = [...range.getClientRects()].filter(({ width }) => width > 4);
                if (boxes.length > 0 && boxes.every(isSeen)) return true;
            }
            return false;
        })";
        self.evaluate(&format!("({SHOWS})({}, {})", json!(selector), json!(words))) == true
    }

    /// The terminal's rows. A span leaves out its trailing spaces, and keeps its width.
    #[track_caller]
    pub(crate) fn screen(&mut self) -> String {
        const SCREEN: &str = "[...document.querySelectorAll('#screen div')].map((row) =>
            [...row.children].map(({ textContent, style }) =>
                textContent.padEnd(/[\\u3000-\\u9fff]/.test(textContent) ? 0 : parseInt(style.width))
            ).join('').trimEnd()
        ).join('\\n').trimEnd()";
        self.evaluate(SCREEN).as_str().unwrap().to_owned()
    }
}
