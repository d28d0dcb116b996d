//! The slim enclave program, and the installed Gramine that `COREKEEP_TEST_GRAMINE` names.
//!
//! With that variable every server of the suite runs under `gramine-direct`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use super::{corekeep, run};

/// The prefix of the installation.
pub fn installed() -> Option<String> {
    let prefix = std::env::var("COREKEEP_TEST_GRAMINE").ok();
    prefix.filter(|prefix| !prefix.is_empty())
}

/// The back end of the suite's servers.
pub fn backend() -> &'static str {
    installed().map_or("process", |_| "gramine-direct")
}

/// `corekeep-gramine`. Cargo hands a test only its own package's programs, so this asks for it in
/// a way that builds nothing after `cargo test --workspace`.
pub fn program() -> &'static str {
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        let output = Command::new(env!("CARGO"))
            .args(["test", "--workspace", "--test", "program", "--no-run"])
            .args(["--quiet", "--message-format", "json-render-diagnostics"])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        (serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>())
            .map(Result::unwrap)
            .find(|message| message["target"]["name"] == "corekeep-gramine")
            .and_then(|message| Some(message["executable"].as_str()?.to_owned()))
            .expect("cargo did not build corekeep-gramine")
    });
    &PROGRAM
}

/// Puts the `serve` of the deployment in `dir` under `gramine-direct`, if the suite runs there.
pub fn choose_backend(serve: &mut Command, dir: &Path) {
    static BUNDLE: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gramine");
        let mut build = corekeep();
        build
            .args(["gramine", "build", "--unsigned", "--program", program()])
            .args(["--prefix", &installed().unwrap(), "--output"]);
        run(build.arg(&folder), "").ok();
        folder
    });
    let Some(prefix) = installed() else { return };
    serve.args(["--backend", "gramine-direct"]);
    // Appended as text, because some tests have a broken file, or none, on purpose.
    let config = dir.join("corekeep.toml");
    if let Ok(text) = fs::read_to_string(&config)
        && !text.contains("[gramine]")
    {
        let table = format!("[gramine]\nprefix = {prefix:?}\nbundle = {:?}", *BUNDLE);
        fs::write(config, format!("{text}\n{table}\n")).unwrap();
    }
}
