//! Stamps the addon with a hash of its sources, so that the extension never loads a stale build.
//! `extension/native.ts` works out the same hash.

use std::path::Path;
use std::{fs, io};

use sha2::{Digest, Sha256};

const ROOT: &str = "../..";
const LIST: &str = "extension/sources.txt";

fn main() -> io::Result<()> {
    std::env::set_current_dir(ROOT)?;
    let mut files = Vec::new();
    println!("cargo::rerun-if-changed={ROOT}/{LIST}");
    for source in fs::read_to_string(LIST)?.lines() {
        println!("cargo::rerun-if-changed={ROOT}/{source}");
        collect(source.to_owned(), &mut files)?;
    }
    files.sort();

    let mut hash = Sha256::new();
    for file in files {
        hash.update(&file);
        hash.update(Sha256::digest(fs::read(&file)?));
    }
    let hex: String = hash.finalize()[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    println!("cargo::rustc-env=SOURCE_HASH={hex}");
    Ok(())
}

fn collect(path: String, files: &mut Vec<String>) -> io::Result<()> {
    if !Path::new(&path).is_dir() {
        files.push(path);
        return Ok(());
    }
    for entry in fs::read_dir(&path)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            collect(format!("{path}/{name}"), files)?;
        }
    }
    Ok(())
}
