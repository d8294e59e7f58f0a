//! PostgreSQL servers for tests, each on a Unix socket in a temporary folder. The end-to-end tests compile this too.

use std::{
    env,
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

const NOBODY: u32 = 65534;

/// Its input closes when the server is dropped or the test process ends, however that ends.
const SUPERVISOR: &str = r#"read -r _; "$1/pg_ctl" stop -D "$2/data" -m immediate; rm -rf "$2""#;

pub struct Postgres {
    folder: PathBuf,
    supervisor: Child,
    databases: AtomicUsize,
}

impl Postgres {
    /// The server of every test in this process that leaves it running.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::own);
        &SHARED
    }

    /// A running server for one test, which may stop it.
    pub fn own() -> Self {
        // A socket's path must be short, and the folder within reach of an unprivileged user.
        let folder = tempfile::Builder::new().prefix("mews-pg-").tempdir_in("/tmp").unwrap().keep();
        if rustix::process::geteuid().is_root() {
            let given = chown(&folder, Some(NOBODY), Some(NOBODY));
            given.expect("PostgreSQL refuses to run as root, and needs another user");
        }
        let mut supervisor = command(Path::new("sh"), &folder);
        supervisor.args(["-c", SUPERVISOR, "sh"]).args([&binaries(), &folder]).stdin(Stdio::piped());
        let server = Self { supervisor: supervisor.spawn().unwrap(), folder, databases: AtomicUsize::new(0) };
        server.run("initdb", &["-D", "data", "-U", "mews", "-A", "trust", "-E", "UTF8", "--no-sync"]);
        server.start();
        server
    }

    pub fn start(&self) {
        self.start_with("-p 5432");
    }

    /// Later options win over the usual ones.
    pub fn start_with(&self, more: &str) {
        let options = format!("-k {} -c listen_addresses= -c fsync=off -c max_connections=500", self.folder.display());
        self.run("pg_ctl", &["start", "-D", "data", "--wait", "-t", "300", "-o", &options, "-o", more]);
    }

    /// Stops as in a crash, so that the next start recovers from the log.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "-D", "data", "--wait", "-t", "300", "-m", "immediate"]);
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    /// Runs a statement in the database at `url`, and gives a line for each row.
    pub fn sql(&self, url: &str, statement: &str) -> Vec<String> {
        self.run("psql", &["--no-psqlrc", "-qAt", "-c", statement, url]).lines().map(String::from).collect()
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://mews@localhost:5432/{database}?host={}", self.folder.display())
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = command(&binaries().join(program), &self.folder);
        // The server would keep a pipe open for as long as it runs.
        if program != "pg_ctl" {
            command.stdout(Stdio::piped());
        }
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{program} failed:\n{}", fs::read_to_string(self.folder.join("log")).unwrap());
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.supervisor.wait();
    }
}

fn command(program: &Path, folder: &Path) -> Command {
    let log = File::options().create(true).append(true).open(folder.join("log")).unwrap();
    let mut command = Command::new(program);
    command.current_dir(folder).env("HOME", folder).env("LC_ALL", "C").process_group(0);
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn binaries() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path().join("bin"));
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|folder| folder.join(".tools/postgres/bin"));
    let mut candidates = env::split_paths(&path).chain(debian).chain(own);
    let initdb = candidates.find_map(|folder| folder.join("initdb").canonicalize().ok());
    initdb.expect("these tests need PostgreSQL's initdb, which `make test` installs").with_file_name("")
}
