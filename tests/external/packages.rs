//! Installs the npm packages that `tests/packages/` pins under `target/`, the first time that a
//! test needs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use pi_freebuff::system::Environment;

const OMP_VERSION: &str = "18.2.3";

pub(crate) static BUN: LazyLock<PathBuf> = LazyLock::new(|| {
    use std::env::consts::{ARCH, EXE_SUFFIX, OS};

    let mut npm = Command::new(Environment::current().find("npm").unwrap());
    npm.args(["ci", "--no-audit", "--no-fund", "--ignore-scripts"]);
    let platform = format!("{OS}-{ARCH}")
        .replace("macos", "darwin")
        .replace("x86_64", "x64");
    install("bun", "package-lock.json", || npm)
        .join(format!("@oven/bun-{platform}/bin/bun{EXE_SUFFIX}"))
});

/// OMP's entry script.
pub(crate) static OMP: LazyLock<PathBuf> =
    LazyLock::new(|| with_bun("omp").join("@oh-my-pi/pi-coding-agent/dist/cli.js"));

/// A later OMP's entry script, which holds all of that OMP but its native code. The registry has that
/// only from the earlier one, so what it lacks is declared as absent. No test uses those parts.
pub(crate) static LATER_OMP: LazyLock<PathBuf> = LazyLock::new(|| {
    const LACKING: &str = "\nexport let TextPredictor, appleFmAvailability, appleFmCancel, appleFmGenerate, \
        renderMermaidAscii, ShellFsFileType = {}, ShellFsMissing = {}, ShellFsOp = {}, ShellFsResolve = {};\n";

    let modules = with_bun("omp-later");
    let natives = modules.join("@oh-my-pi/pi-natives/native/index.js");
    let exports = fs::read_to_string(&natives).unwrap();
    if !exports.ends_with(LACKING) {
        // It is a hard link into Bun's cache.
        fs::remove_file(&natives).unwrap();
        fs::write(&natives, exports + LACKING).unwrap();
    }
    modules.join("@oh-my-pi/pi-coding-agent/dist/cli.js")
});

pub(crate) static PI: LazyLock<PathBuf> =
    LazyLock::new(|| with_bun("pi").join("@earendil-works/pi-coding-agent/dist/cli.js"));

pub(crate) static PUPPETEER: LazyLock<PathBuf> = LazyLock::new(|| with_bun("puppeteer"));

#[allow(dead_code, reason = "only the benchmark uses it")]
pub(crate) static XTERM: LazyLock<PathBuf> = LazyLock::new(|| with_bun("xterm"));

/// A directory with the addon and the CLI of this very build, as `PI_FREEBUFF_BUILD` takes it.
pub(crate) static BUILD: LazyLock<PathBuf> = LazyLock::new(|| {
    use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};

    let dir = scratch_folder("build");
    let binary = Path::new(crate::support::BINARY);
    let addon = std::env::current_exe()
        .unwrap()
        .with_file_name(format!("{DLL_PREFIX}pi_freebuff_addon{DLL_SUFFIX}"));
    // There is none at first. If an old one stays, the links below fail.
    let _ = fs::remove_dir_all(&dir);
    fs::create_dir_all(&dir).unwrap();
    for file in [binary, &addon] {
        fs::hard_link(file, dir.join(file.file_name().unwrap())).unwrap();
    }
    dir
});

/// Without its optional packages, OMP takes half the space. The lockfile has its native code only
/// for Linux on x64, so another platform's is added, at the same version.
fn bun_install(name: &str) -> Command {
    use std::env::consts::{ARCH, OS};

    let platform = format!("{OS}-{ARCH}")
        .replace("macos", "darwin")
        .replace("windows", "win32");
    let platform = platform
        .replace("x86_64", "x64")
        .replace("aarch64", "arm64");
    let mut bun = Command::new(&*BUN);
    if name.starts_with("omp") && platform != "linux-x64" {
        bun.args([
            "add",
            "--exact",
            &format!("@oh-my-pi/pi-natives-{platform}@{OMP_VERSION}"),
        ]);
    } else {
        bun.args(["install", "--frozen-lockfile"]);
    }
    bun.args(["--ignore-scripts", "--omit=optional", "--omit=peer"]);
    bun
}

fn with_bun(name: &str) -> PathBuf {
    install(name, "bun.lock", || bun_install(name))
}

/// Under Wine, the path that Cargo gives has no drive yet.
fn scratch_folder(name: &str) -> PathBuf {
    std::path::absolute(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)).unwrap()
}

/// The `node_modules` that `installer` fills from a lockfile.
fn install(name: &str, lockfile: &str, installer: impl FnOnce() -> Command) -> PathBuf {
    let pinned = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/packages")
        .join(name);
    let dir = scratch_folder(name);
    if fs::read(dir.join("installed")).ok() != Some(fs::read(pinned.join(lockfile)).unwrap()) {
        fs::create_dir_all(&dir).unwrap();
        for file in ["package.json", lockfile] {
            fs::copy(pinned.join(file), dir.join(file)).unwrap();
        }
        let output = installer().current_dir(&dir).output().unwrap();
        assert!(
            output.status.success(),
            "{name} can't be installed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        fs::copy(pinned.join(lockfile), dir.join("installed")).unwrap();
    }
    dir.join("node_modules")
}
