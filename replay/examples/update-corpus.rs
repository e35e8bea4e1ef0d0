//! Brings the corpus up to today's rules and signatures, and shows which endings moved.
//!
//! Run it as `cargo run -p pi-freebuff-replay --example update-corpus`.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use machine::Outcome;
use replay::Recording;
use store::TaskView;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/tasks");
    let mut same = 0;
    let mut moved = 0;
    let mut stuck = 0;
    for version in sorted(&corpus)? {
        for path in sorted(&version)? {
            let name = path.strip_prefix(&corpus)?.display().to_string();
            let (export, run) =
                replay::update(Recording::from_export(name.clone(), File::open(&path)?)?)?;
            if let Some(why) = &run.inconclusive {
                println!(
                    "{name} must be recorded again. From {}, {}.",
                    why.at, why.reason
                );
                stuck += 1;
            } else if run.reproduced {
                same += 1;
            } else {
                println!(
                    "{name}\n    was: {}\n    now: {}",
                    ending(&run.recorded),
                    ending(&run.replayed)
                );
                moved += 1;
            }
            if let Some(export) = export {
                fs::write(&path, export)?;
            }
        }
    }
    println!("{same} end as before, {moved} moved, and {stuck} must be recorded again.");
    Ok(if stuck == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn sorted(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(dir)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn ending(task: &TaskView) -> String {
    match task.outcome() {
        Some(Outcome::Done { answer }) => format!("done: {answer:?}"),
        Some(outcome) => outcome.to_string(),
        None => task.phase.phase.to_string(),
    }
}
