//! Destructive shell commands.

use mews_policy_kit::arguments::file_words;
use mews_policy_kit::shell::{self, Command, SUBSTITUTION, Words, is_shell};
use mews_policy_kit::text::{listed, unversioned};

use crate::hazard::{Finding, Hazard};
use crate::secrets;
use crate::sql::{self, Reading};

const DOWNLOADERS: &str = "curl wget fetch http https xh iwr irm invoke-webrequest invoke-restmethod";
const SQL_CLIENTS: &str = "psql mysql mariadb sqlite3 sqlite duckdb sqlcmd clickhouse-client cockroach bq usql";
/// Programs whose operands are certainly files.
const FILE_READERS: &str = "cat less more head tail cp mv scp base64 xxd openssl source . tar zip curl tee grep";

pub fn check(script: &str, finding: &mut Finding) {
    let mut last_download = None;
    let read = shell::script(script, &mut |command| {
        if listed(DOWNLOADERS, command.program) {
            last_download = Some(command.number);
        }
        let runs_download = last_download.is_some_and(|download| runs_output_of(command, download));
        finding.note(runs_download.then_some(Hazard::DownloadToShell).or_else(|| hazard(command)), command.program);
        command.files.clone().for_each(|file| finding.note(secrets::check(file, true), file));
        let certain = listed(FILE_READERS, command.program);
        file_words(command).for_each(|word| finding.note(secrets::check(word, certain), word));
    });
    finding.note(read.err().map(|_| Hazard::Unreadable), "");
}

fn hazard(command: &Command) -> Option<Hazard> {
    let args = &command.args;
    let (hazard, found) = match command.program {
        "sudo" | "doas" | "pkexec" | "su" => (Hazard::Sudo, !matches!(args.first(), Some("=" | "==" | "==="))),
        "rm" => {
            (Hazard::RecursiveDelete, has_flag(args, &['r', 'R'], "--recursive") && has_flag(args, &['f'], "--force"))
        }
        "remove-item" | "ri" | "rd" | "rmdir" | "del" | "erase" => {
            let has = |flags| args.has(|word| listed(flags, word));
            (Hazard::RecursiveDelete, has("/s /s/q /q/s -r -recurse") && has("/q /f /s/q /q/s -fo -force"))
        }
        "dd" => (Hazard::DiskOverwrite, args.has(|word| word.strip_prefix("of=").is_some_and(is_disk))),
        program if program == "wipefs" || program.starts_with("mkfs") => (Hazard::DiskOverwrite, args.has(is_disk)),
        "dropdb" => (Hazard::SqlDrop, true),
        program if listed(SQL_CLIENTS, program) => {
            let statements = args.clone().map(|word| match word.strip_prefix("--") {
                Some(option) => option.split_once('=').map_or("", |(_, value)| value),
                None => word.strip_prefix("-e").or(word.strip_prefix("-c")).unwrap_or(word),
            });
            return statements.chain([command.input]).find_map(|text| sql::check(text, Reading::Sql));
        }
        _ => (Hazard::DiskOverwrite, command.files.has(is_disk)),
    };
    found.then_some(hazard)
}

fn is_disk(path: &str) -> bool {
    let disks = ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/"];
    path.strip_prefix("/dev/").is_some_and(|device| disks.iter().any(|disk| device.starts_with(disk)))
}

/// Options may be bundled, abbreviated and placed after operands, up to a `--`.
fn has_flag(args: &Words, letters: &[char], long: &str) -> bool {
    args.clone().take_while(|word| *word != "--").any(|word| match word.strip_prefix('-') {
        Some(rest) if rest.starts_with('-') => long.starts_with(word),
        Some(bundle) => bundle.contains(letters),
        None => false,
    })
}

/// Whether `command` runs, as a program, the output of the command numbered `download`.
fn runs_output_of(command: &Command, download: usize) -> bool {
    let (piped, substituted) = (download >= command.pipeline_from, download >= command.substitutions_from);
    let program = command.program;
    if listed("iex invoke-expression", program) {
        return piped;
    }
    let interprets = is_shell(program)
        || program == "."
        || listed("source eval python node perl ruby php pwsh powershell", unversioned(program));
    let mut args = command.args.clone();
    let source = args.find(|word| !word.starts_with('-') || *word == "-" || (is_shell(program) && *word == "-s"));
    interprets
        && match source {
            None if command.args.has(|word| word.starts_with("-m")) => false,
            None | Some("-" | "-s" | "/dev/stdin") => piped,
            Some(source) => substituted && source == SUBSTITUTION,
        }
}
