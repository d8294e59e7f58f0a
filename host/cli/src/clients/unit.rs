//! What systemd and launchd are told about Mews.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use mews_clients::Places;

const UNIT: &str = "mews.service";
const LABEL: &str = "dev.mews.gateway";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

/// How the service starts. No text holds a control character.
pub struct Launch {
    pub words: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Holds further variables, which may be secrets.
    pub variables_file: Option<String>,
}

/// In a form that systemd and a shell read alike.
pub fn variables_text(variables: &[(String, String)]) -> String {
    let escaped = |value: &str| {
        ['\\', '"', '$', '`'].iter().fold(value.to_owned(), |text, sign| text.replace(*sign, &format!("\\{sign}")))
    };
    variables.iter().map(|(name, value)| format!("{name}=\"{}\"\n", escaped(value))).collect()
}

/// One call of the manager's program.
pub struct Step {
    pub args: Vec<String>,
    /// It fails when there is nothing for it to do.
    pub may_fail: bool,
}

fn step(args: &[&str], may_fail: bool) -> Step {
    Step { args: args.iter().map(ToString::to_string).collect(), may_fail }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

fn log_file(places: &Places) -> PathBuf {
    places.home().join("Library/Logs/mews.log")
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub fn program(self) -> &'static str {
        if self == Self::Systemd { "systemctl" } else { "launchctl" }
    }

    pub fn file(self, places: &Places) -> PathBuf {
        match self {
            Self::Systemd => places.config().join("systemd/user").join(UNIT),
            Self::Launchd => places.home().join(format!("Library/LaunchAgents/{LABEL}.plist")),
        }
    }

    /// Where to read what Mews prints.
    pub fn log(self, places: &Places) -> String {
        match self {
            Self::Systemd => format!("journalctl --user -u {UNIT}"),
            Self::Launchd => log_file(places).display().to_string(),
        }
    }

    pub fn start(self, file: &Path) -> Vec<Step> {
        match self {
            Self::Systemd => vec![
                step(&["--user", "daemon-reload"], false),
                step(&["--user", "enable", UNIT], false),
                step(&["--user", "restart", UNIT], false),
            ],
            Self::Launchd => vec![
                step(&["enable", &target()], true),
                step(&["bootstrap", &domain(), &file.to_string_lossy()], false),
            ],
        }
    }

    /// Starts an installed service, and leaves a running one alone.
    pub fn wake(self, file: &Path) -> Vec<Step> {
        match self {
            Self::Systemd => vec![step(&["--user", "start", "--no-block", UNIT], false)],
            Self::Launchd => vec![
                step(&["bootstrap", &domain(), &file.to_string_lossy()], true),
                step(&["kickstart", &target()], false),
            ],
        }
    }

    /// The address after `--listen` in a [`definition`](Self::definition).
    pub fn listen_in(self, definition: &str) -> Option<&str> {
        let (before, after) = if self == Self::Systemd { ("\"", "\"") } else { ("<string>", "</string>") };
        let (_, rest) = definition.split_once(&format!("{before}--listen{after}"))?;
        Some(rest.trim_start().strip_prefix(before)?.split_once(after)?.0)
    }

    pub fn stop(self) -> Step {
        match self {
            Self::Systemd => step(&["--user", "disable", "--now", UNIT], false),
            Self::Launchd => step(&["bootout", &target()], true),
        }
    }

    /// For once the file is gone.
    pub fn forget(self) -> Option<Step> {
        (self == Self::Systemd).then(|| step(&["--user", "daemon-reload"], true))
    }

    /// The question whether it runs, and the line that says yes.
    pub fn probe(self) -> (Step, &'static str) {
        match self {
            Self::Systemd => (step(&["--user", "is-active", UNIT], true), "active"),
            Self::Launchd => (step(&["print", &target()], true), "state = running"),
        }
    }

    /// Both keep trying while the address is taken, so the service takes over from a Mews in a terminal.
    pub fn definition(self, launch: &Launch, places: &Places) -> String {
        if self == Self::Systemd { unit(launch) } else { property_list(launch, &log_file(places)) }
    }
}

fn unit(Launch { words, env, variables_file }: &Launch) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
    // Variables are expanded in the arguments, but not in the program's path.
    let word = |(index, word): (usize, &String)| quoted(word).replace('$', if index == 0 { "$" } else { "$$" });
    let command: Vec<_> = words.iter().enumerate().map(word).collect();
    let mut env: String =
        env.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")))).collect();
    // This path takes no quotes, and is read as a pattern.
    let literal = |path: &str| {
        ['\\', '*', '?', '[']
            .iter()
            .fold(path.replace('%', "%%"), |text, sign| text.replace(*sign, &format!("\\{sign}")))
    };
    env.extend(variables_file.iter().map(|path| format!("EnvironmentFile={}\n", literal(path))));
    // `mixed` lets Mews finish its calls before its servers are signalled.
    format!(
        "[Unit]\nDescription=Mews, an MCP gateway\nStartLimitIntervalSec=0\n\n\
         [Service]\nExecStart={}\n{env}Restart=on-failure\nRestartSec=5\nKillMode=mixed\n\n\
         [Install]\nWantedBy=default.target\n",
        command.join(" ")
    )
}

fn property_list(Launch { words, env, variables_file }: &Launch, log: &Path) -> String {
    let plain = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    // launchd reads no file of variables.
    let shell = variables_file.iter().flat_map(|path| ["/bin/sh", "-c", r#"set -a && . "$0" && exec "$@""#, path]);
    let words: String = shell
        .chain(words.iter().map(String::as_str))
        .map(|word| format!("    <string>{}</string>\n", plain(word)))
        .collect();
    let pair =
        |(name, value): &(String, String)| format!("    <key>{}</key><string>{}</string>\n", plain(name), plain(value));
    let (env, log) = (env.iter().map(pair).collect::<String>(), plain(&log.to_string_lossy()));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array>
{words}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{env}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_is_read_back_from_either_definition() {
        for listen in [Some("[::1]:9000"), None] {
            let words = ["/my --listen/mews", "serve"].into_iter().chain(listen.iter().flat_map(|at| ["--listen", at]));
            let launch = Launch { words: words.map(String::from).collect(), env: Vec::new(), variables_file: None };
            assert_eq!(Manager::Systemd.listen_in(&unit(&launch)), listen);
            assert_eq!(Manager::Launchd.listen_in(&property_list(&launch, Path::new("log"))), listen);
        }
    }
}
