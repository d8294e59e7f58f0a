//! Programs whose job is to run another command.

use super::{Command, TooDeep, Walk, Words, deeper};
use crate::{path, text::listed};

/// What a command starts.
enum Inner<'a> {
    Nothing,
    Argv(Words<'a>),
    Script(&'a str),
    /// Words that are joined and read again as a script.
    Line(Words<'a>),
    /// The arguments of `find`, which may hold several `-exec`.
    Find(Words<'a>),
}

pub fn is_shell(program: &str) -> bool {
    matches!(program, "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh")
}

impl Walk<'_> {
    /// Reports `words` with the input, files and position of `around`, and then whatever it starts.
    pub(super) fn command(&mut self, mut words: Words, around: &Command, depth: usize) -> Result<(), TooDeep> {
        while let Some(keyword) = words.first().filter(|word| is_keyword(word)) {
            words.nth(usize::from(keyword == "function"));
        }
        if words.first().is_none() && around.files.first().is_none() {
            return Ok(());
        }
        let assignments = words.clone().until(|word| !is_assignment(word));
        let path = words.find(|word| !is_assignment(word)).unwrap_or_default();
        let name = path::file_name(path).to_ascii_lowercase();
        let program = [".exe", ".cmd", ".bat"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
        let inner = inner(program, words.clone(), around.input);
        let wraps = !matches!(inner, Inner::Nothing | Inner::Find(_));
        let command =
            Command { path, program, args: words, assignments, wraps, number: self.reported, ..around.clone() };
        self.reported += 1;
        (self.visit)(&command);

        let around = Command { files: Words::default(), ..command };
        match inner {
            Inner::Nothing => Ok(()),
            Inner::Argv(words) => self.command(words, &around, deeper(depth)?),
            Inner::Script(text) => self.script(text, depth),
            Inner::Line(words) => self.script(&words.joined(), depth),
            Inner::Find(mut words) => {
                while words.any(|word| matches!(word, "-exec" | "-execdir" | "-ok" | "-okdir")) {
                    let action = words.until(|word| matches!(word, ";" | "+"));
                    self.command(action, &Command { input: "", ..around.clone() }, deeper(depth)?)?;
                }
                Ok(())
            }
        }
    }
}

fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "!" | "{" | "}" | "if" | "then" | "elif" | "else" | "fi" | "while" | "until" | "do" | "done" | "function"
    )
}

fn is_assignment(word: &str) -> bool {
    let name = word.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    name > 0 && word.as_bytes().get(name) == Some(&b'=')
}

const CONTAINER_OPTIONS: &str = "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name \
    --network --platform --entrypoint -l --label -m --memory --cpus --add-host --cap-add --cap-drop --pull";
const SSH_OPTIONS: &str = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -P -p -R -S -W -w";

fn inner<'a>(program: &str, mut args: Words<'a>, input: &'a str) -> Inner<'a> {
    // The options that take a value, and how many operands come before the command.
    let (with_value, operands) = match program {
        "env" if args.first().is_some_and(|option| matches!(option, "-S" | "--split-string")) => {
            args.next();
            return Inner::Line(args);
        }
        "env" => ("-u --unset -C --chdir", 0),
        "sudo" | "doas" | "pkexec" => ("-u --user -g --group -p -C -D -h -R -T -U", 0),
        "command" if matches!(args.first(), Some("-v" | "-V")) => return Inner::Nothing,
        "command" | "builtin" | "nohup" | "setsid" | "busybox" | "caffeinate" | "cross-env" => ("", 0),
        "exec" => ("-a", 0),
        "time" => ("-f -o", 0),
        "nice" | "ionice" => ("-n -c", 0),
        "stdbuf" => ("-i -o -e", 0),
        "timeout" => ("-s --signal -k --kill-after", 1),
        "flock" | "chroot" => ("-w", 1),
        "xargs" => ("-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file", 0),
        "wsl" => ("-d --distribution -u --user --cd", 0),
        "docker" | "podman" | "nerdctl" => {
            let mut verb = args.next();
            if matches!(verb, Some("compose" | "container")) {
                args.skip_options("-f --file -p --project-name");
                verb = args.next();
            }
            if !matches!(verb, Some("exec" | "run")) {
                return Inner::Nothing;
            }
            (CONTAINER_OPTIONS, 1)
        }
        "kubectl" | "oc" if args.any(|word| word == "--") => ("", 0),
        "find" => return Inner::Find(args),
        "eval" => return line(args, ""),
        "watch" => {
            args.skip_options("-n --interval");
            return line(args, "");
        }
        "ssh" => {
            args.skip_options(SSH_OPTIONS);
            args.next();
            args.skip_options(SSH_OPTIONS);
            return line(args, input);
        }
        "cmd" | "powershell" | "pwsh" => {
            args.find(|word| listed("/c /k -c -command", word));
            return if args.clone().nth(1).is_some() && program == "cmd" { Inner::Argv(args) } else { line(args, "") };
        }
        "su" | "npx" => {
            args.find(|word| matches!(*word, "-c" | "--command" | "--call"));
            return args.next().filter(|text| text.contains(' ')).map_or(Inner::Nothing, Inner::Script);
        }
        _ if is_shell(program) => return shell(args, input),
        _ => return Inner::Nothing,
    };
    args.skip_options(with_value);
    args.by_ref().take(operands).for_each(drop);
    if args.first().is_some() { Inner::Argv(args) } else { Inner::Nothing }
}

/// The words as a script or, with none, the input.
fn line<'a>(words: Words<'a>, input: &'a str) -> Inner<'a> {
    match words.first() {
        Some(_) => Inner::Line(words),
        None if input.is_empty() => Inner::Nothing,
        None => Inner::Script(input),
    }
}

fn shell<'a>(mut args: Words<'a>, input: &'a str) -> Inner<'a> {
    let mut inline = false;
    while let Some(word) = args.next() {
        if word.starts_with("--") {
            continue;
        }
        match word.strip_prefix(['-', '+']) {
            Some(letters) if letters.contains('s') => break,
            Some(letters) => {
                inline |= letters.contains('c');
                if letters.ends_with(['o', 'O']) {
                    args.next();
                }
            }
            None if inline => return Inner::Script(word),
            None => return Inner::Nothing,
        }
    }
    line(Words::default(), input)
}
