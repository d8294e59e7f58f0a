//! A PostgreSQL server for this test process, on a Unix socket in a temporary folder.

use std::{
    env,
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

const NOBODY: u32 = 65534;

/// Its input closes when the test process ends, however that ends.
const SUPERVISOR: &str = r#"read -r _; "$1/pg_ctl" stop -D "$2/data" -m immediate; rm -rf "$2""#;

struct Server {
    folder: PathBuf,
    _supervisor: Child,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let binaries = binaries();
    // A socket's path must be short, and the folder within reach of an unprivileged user.
    let folder = tempfile::Builder::new().prefix("mews-pg-").tempdir_in("/tmp").unwrap().keep();
    let as_root = rustix::process::geteuid().is_root();
    if as_root {
        chown(&folder, Some(NOBODY), Some(NOBODY)).expect("PostgreSQL refuses to run as root, and needs another user");
    }
    let log = folder.join("log");
    let command = |program: &Path| {
        let output = File::options().create(true).append(true).open(&log).unwrap();
        let mut command = Command::new(program);
        command.current_dir(&folder).env("HOME", &folder).env("LC_ALL", "C").process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        if as_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    let run = |program: &str, arguments: &[&str]| {
        let status = command(&binaries.join(program)).args(arguments).status().unwrap();
        assert!(status.success(), "{program} failed:\n{}", fs::read_to_string(&log).unwrap());
    };
    let mut supervisor = command(Path::new("sh"));
    let supervisor = supervisor.args(["-c", SUPERVISOR, "sh"]).args([&binaries, &folder]).stdin(Stdio::piped()).spawn();
    run("initdb", &["-D", "data", "-U", "mews", "-A", "trust", "-E", "UTF8", "--no-sync"]);
    let options = format!("-k {} -c listen_addresses= -c fsync=off -c max_connections=500", folder.display());
    run("pg_ctl", &["start", "-D", "data", "--wait", "-t", "300", "-o", &options, "-o", "-p 5432"]);
    Server { folder, _supervisor: supervisor.unwrap() }
});

fn binaries() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path().join("bin"));
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().map(|folder| folder.join(".tools/postgres/bin"));
    let mut candidates = env::split_paths(&path).chain(debian).chain(own);
    let found = candidates.find(|folder| folder.join("initdb").exists());
    found.expect("these tests need PostgreSQL's initdb, which `make test` installs")
}

/// Starts the server if it is not running yet.
pub fn url(database: &str) -> String {
    format!("postgres://mews@localhost:5432/{database}?host={}", SERVER.folder.display())
}
