//! What each runtime may be told without running anything but the named package.

use crate::document::Package;

/// Its lists are words with spaces between them.
pub struct Runtime {
    /// The `registryType` of the packages that it runs.
    pub kind: &'static str,
    pub command: &'static str,
    /// What a package's name may hold beside letters, digits and `._-`.
    signs: &'static str,
    /// Words that Mews says anyway, or that would break standard input.
    pub dropped: &'static str,
    pub switches: &'static str,
    /// Options that take one value.
    pub options: &'static str,
    /// Options that name the package, when its program has another name.
    pub from: &'static str,
}

pub const NPX: Runtime = Runtime {
    kind: "npm",
    command: "npx",
    signs: "",
    dropped: "npx -y --yes",
    switches: "--prefer-online --prefer-offline --ignore-scripts",
    options: "",
    from: "-p --package",
};
pub const UVX: Runtime = Runtime {
    kind: "pypi",
    command: "uvx",
    signs: "[,]",
    dropped: "uvx",
    switches: "--isolated --no-cache --refresh --native-tls",
    options: "--python --prerelease",
    from: "--from",
};
pub const DOCKER: Runtime = Runtime {
    kind: "oci",
    command: "docker",
    signs: "@/:",
    dropped: "docker run -i --interactive --rm -t --tty -it",
    switches: "--init --read-only --privileged",
    options: "-e --env --env-file -v --volume --mount --tmpfs -p --publish --network --net --add-host --dns --hostname \
        -w --workdir -u --user --group-add --name --label --platform --pull -m --memory --cpus --shm-size --gpus \
        --device --cap-add --cap-drop --security-opt --entrypoint",
    from: "",
};
pub const DNX: Runtime = Runtime {
    kind: "nuget",
    command: "dnx",
    signs: "",
    dropped: "dnx -y --yes",
    switches: "--prerelease --allow-roll-forward",
    options: "",
    from: "",
};

pub fn is_plain(text: &str, signs: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c) || signs.contains(c))
}

/// A package's name without its extras, version or tag.
pub fn bare(spec: &str) -> &str {
    let last = spec.rfind('/').filter(|_| !spec.contains("://")).unwrap_or(0);
    let end = spec.bytes().skip(last + 1).position(|byte| b"[@:=<>~! ".contains(&byte));
    end.map_or(spec, |end| &spec[..last + 1 + end])
}

impl Runtime {
    /// Runtimes also take an option, a URL, an alias, a repository or a file where a name or a version is expected.
    pub fn names_one(&self, package: &Package) -> bool {
        let (name, version) = (&*package.identifier, package.version.as_deref().unwrap_or_default());
        let is_word = |text: &str| text.starts_with(|c: char| c.is_ascii_alphanumeric());
        let is_file = |text: &str| {
            [".tgz", ".tar", ".gz", ".whl", ".zip"].iter().any(|ending| text.to_ascii_lowercase().ends_with(ending))
        };
        let is_name = match (self.kind, name.strip_prefix('@').and_then(|scoped| scoped.split_once('/'))) {
            ("npm", Some((scope, name))) => [scope, name].iter().all(|part| is_word(part) && is_plain(part, "")),
            ("npm", None) => is_word(name) && is_plain(name, ""),
            _ => is_word(name) && is_plain(name, self.signs),
        };
        let is_version = is_plain(version, "+!^~*") && !version.starts_with(['.', '-']) && !is_file(version);
        is_name && !is_file(name) && (is_version || self.kind == "oci")
    }

    /// `uvx --python` also takes the path of any program.
    pub fn accepts(&self, value: &str) -> bool {
        self.kind == "oci" || (is_plain(value, "<>=,") && !value.starts_with(['-', '.']))
    }
}

/// Whether a variable can change what a runtime fetches or runs. Only the operator sets such a one.
pub fn steers_runtime(name: &str) -> bool {
    const STARTS: &str = "NPM_CONFIG_ NODE_ UV_ PIP_ PYTHON DOCKER_ DOTNET_ NUGET_ CORECLR_ LD_ DYLD_ XDG_ SSL_CERT_ \
        OPENSSL_ GIT_SSH GIT_CONFIG GIT_EXEC BASH_";
    const NAMES: &str = "PATH HOME SHELL ENV PREFIX VIRTUAL_ENV HTTP_PROXY HTTPS_PROXY ALL_PROXY";
    const HARMLESS: &str = "NODE_ENV PYTHONUNBUFFERED PYTHONIOENCODING PYTHONUTF8";
    let name = name.to_ascii_uppercase();
    (listed(NAMES, &name) || STARTS.split_whitespace().any(|start| name.starts_with(start))) && !listed(HARMLESS, &name)
}

pub fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
