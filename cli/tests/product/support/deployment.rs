//! A deployment in a temporary directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use corekeep_aka::{HomePublicKey, Profile, Subscriber};
use serde_json::Value;
use tempfile::TempDir;

use super::{HOME, PATIENCE, Run, Server, corekeep, csv, run, unhex};

/// It is deleted when dropped.
pub struct Deployment {
    /// What `--dir` names.
    pub dir: PathBuf,
    scratch: TempDir,
}

impl Deployment {
    /// A place for one, before `init`.
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("deployment");
        Self { dir, scratch }
    }

    /// After `init --plmn 001-01`.
    pub fn new() -> Self {
        Self::init(&[])
    }

    /// After `init --plmn 001-01` with more arguments.
    pub fn init(arguments: &[&str]) -> Self {
        let deployment = Self::empty();
        deployment
            .run(&[&["init", "--plmn", HOME], arguments].concat())
            .ok();
        deployment
    }

    /// A new one that holds these cards.
    pub fn with(cards: &[Subscriber]) -> Self {
        let deployment = Self::new();
        deployment.import(cards);
        deployment
    }

    /// `corekeep --dir DIR ARGUMENTS`, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = corekeep();
        command.arg("--dir").arg(&self.dir).args(arguments);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_with_input(arguments, "")
    }

    #[track_caller]
    pub fn run_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        run(&mut self.command(arguments), input)
    }

    /// The report of a command that must succeed, with `--json` added.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--json"]].concat()).json()
    }

    #[track_caller]
    pub fn import(&self, cards: &[Subscriber]) {
        self.run_with_input(&["subscriber", "import", "-"], csv(cards))
            .ok();
    }

    /// Generates a home network key.
    pub fn home_key(&self, id: u8, profile: Profile) -> HomePublicKey {
        let (number, letter) = (
            id.to_string(),
            if profile == Profile::A { "a" } else { "b" },
        );
        let report = self.json(&["hnkey", "generate", "--id", &number, "--profile", letter]);
        HomePublicKey::new(id, profile, &unhex(report["public_key"].as_str().unwrap())).unwrap()
    }

    /// Adds TOML to `corekeep.toml`. A key that is there already gets the new value.
    pub fn configure(&self, settings: &str) {
        let path = self.dir.join("corekeep.toml");
        let mut config: toml::Table = fs::read_to_string(&path).unwrap().parse().unwrap();
        for (name, value) in settings.parse::<toml::Table>().unwrap() {
            match (config.get_mut(&name), value) {
                (Some(toml::Value::Table(table)), toml::Value::Table(more)) => table.extend(more),
                (_, value) => drop(config.insert(name, value)),
            }
        }
        fs::write(path, config.to_string()).unwrap();
    }

    /// Changes the `[policy]` table, and signs it.
    #[track_caller]
    pub fn apply(&self, policy: &str) {
        self.configure(&format!("[policy]\n{policy}"));
        self.run(&["policy", "apply"]).ok();
    }

    /// The SUPIs that `subscriber list` prints.
    #[track_caller]
    pub fn supis(&self) -> Vec<String> {
        let rows = self.json(&["subscriber", "list"]);
        let supi = |row: &Value| row["supi"].as_str().unwrap().to_owned();
        rows.as_array().unwrap().iter().map(supi).collect()
    }

    /// `records.db` or `sqns.db`, opened as a hostile host would.
    pub fn database(&self, name: &str) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.dir.join("store").join(name)).unwrap();
        database.busy_timeout(PATIENCE).unwrap();
        database
    }

    /// A temporary directory outside the deployment's.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Writes a file outside the deployment's directory, and returns its path as an argument.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.scratch().join(name);
        fs::write(&path, contents).unwrap();
        path.to_str().unwrap().into()
    }

    /// Starts `serve` on free ports, and waits until it is ready.
    #[track_caller]
    pub fn serve(&self) -> Server {
        self.serve_with(&[])
    }

    /// The same with more arguments, which may include `--listen`.
    #[track_caller]
    pub fn serve_with(&self, arguments: &[&str]) -> Server {
        let server = Server::start(self.serve_command(arguments), &self.dir);
        server.wait_ready();
        server
    }

    /// Runs a `serve` that is expected to end by itself.
    #[track_caller]
    pub fn try_serve(&self, arguments: &[&str]) -> Run {
        run(&mut self.serve_command(arguments), "")
    }

    /// The command that [`serve_with`](Self::serve_with) starts.
    pub fn serve_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&["serve"]);
        for flag in ["--listen", "--admin"] {
            if !arguments.contains(&flag) {
                command.args([flag, "127.0.0.1:0"]);
            }
        }
        if !arguments.contains(&"--backend") {
            super::gramine::choose_backend(&mut command, &self.dir);
        }
        command.args(arguments);
        command
    }
}
