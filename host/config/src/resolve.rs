//! From a server as it was written to one that can be started.

use std::{path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, header::AUTHORIZATION};
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use crate::{
    Checkout, Interval, Isolation, Reach, Remote, ResolveError, ResolvedGrants, ResolvedSandbox, ResolvedServer,
    ServerConfig, Stdio, Tls, Transport, Variables, Wasm,
    error::shown_key,
    pattern::glob,
    secrets::{self, KnownSecrets},
    units, variables,
};

const IDLE_STOP: Duration = Duration::from_secs(10 * 60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const MAX_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// Headers that frame a request or its session, which only the transport may set.
const TRANSPORT_HEADERS: [&str; 9] = [
    "connection",
    "content-length",
    "last-event-id",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
    "transfer-encoding",
    "upgrade",
];

type Result<T> = std::result::Result<T, ResolveError>;

fn invalid(message: impl Into<String>) -> ResolveError {
    ResolveError::Invalid(message.into())
}

impl ServerConfig {
    /// Checks this server, expands its variables and fills in its defaults.
    pub fn resolve(&self, variables: &Variables) -> Result<ResolvedServer> {
        if let Some(fault) = &self.variable_fault {
            return Err(fault.clone());
        }
        self.check_scope(variables)?;
        let kind = self.transport().kind();
        if let Some(key) = self.keys_foreign_to(kind).next() {
            return Err(invalid(format!("`{key}` does not apply to a server of type {}: remove it", kind.as_str())));
        }

        if let Some(name) = self.plain_env.iter().find(|name| self.secret_env.contains(name)) {
            return Err(invalid(format!("`{}` is in both `secret_env` and `plain_env`", shown_key(name))));
        }

        let secrets = KnownSecrets::marked(&self.secret_env, &self.plain_env);
        let mut resolver = Resolver { variables, overrides: IndexMap::new(), secrets };
        let checkout = resolver.checkout(self)?;
        let in_checkout = checkout.as_ref().map(|checkout| variables.clone().with_folder(&checkout.folder));
        resolver.variables = in_checkout.as_ref().unwrap_or(variables);
        let marked = match kind {
            Transport::Stdio => Reach::Stdio(Stdio { checkout, ..resolver.stdio(self)? }),
            Transport::Wasm => Reach::Wasm(resolver.wasm(self)?),
            _ => Reach::Remote(resolver.remote(self)?),
        };
        let mut reach = marked.clone();
        reach.fill_project("${project}");
        let per_project = (reach != marked).then(|| Box::new(marked));

        let isolation = match (self.isolation, per_project.is_some()) {
            (Some(Isolation::Shared | Isolation::Agent), true) => {
                return Err(invalid("with ${project}, `isolation` must be `project` or `session`"));
            }
            (Some(isolation), _) => isolation,
            (None, true) => Isolation::Project,
            (None, false) => match &reach {
                Reach::Remote(_) => Isolation::Agent,
                Reach::Stdio(stdio) if stdio.drives_a_browser() => Isolation::Agent,
                Reach::Stdio(_) | Reach::Wasm(_) => Isolation::Shared,
            },
        };
        let timeouts = self.timeouts.unwrap_or_default();
        let idle_timeout = positive("timeouts.idle", timeouts.idle, IDLE_TIMEOUT)?;
        let max_timeout = positive("timeouts.max", timeouts.max, MAX_TIMEOUT.max(idle_timeout))?;

        let (secrets, secret_names) = resolver.secrets.finish();
        Ok(ResolvedServer {
            reach,
            permission: self.permission,
            allow_reads: self.allow_reads,
            prefix: self.prefix,
            pin: self.pin,
            mask: self.mask,
            enabled: self.enabled,
            isolation,
            start: self.start,
            idle_stop: positive("idle_stop", self.idle_stop, IDLE_STOP)?,
            start_timeout: timeouts.start.map(|it| positive("timeouts.start", Some(it), Duration::ZERO)).transpose()?,
            idle_timeout,
            max_timeout,
            listed_in: None,
            per_project,
            secrets,
            secret_names,
            shown_target: self.shown_target(),
        })
    }

    /// The keys that are set, although they belong to another kind of transport.
    pub(crate) fn keys_foreign_to(&self, kind: Transport) -> impl Iterator<Item = &'static str> {
        [
            ("command", Transport::Stdio, self.command.is_some()),
            ("args", Transport::Stdio, !self.args.is_empty()),
            ("cwd", Transport::Stdio, self.cwd.is_some()),
            ("git", Transport::Stdio, self.git.is_some()),
            ("ref", Transport::Stdio, self.reference.is_some()),
            ("inherit_env", Transport::Stdio, !self.inherit_env.is_empty()),
            ("sandbox", Transport::Stdio, self.sandbox.is_some()),
            ("url", Transport::Http, self.url.is_some()),
            ("api_key", Transport::Http, self.api_key.is_some()),
            ("headers", Transport::Http, !self.headers.is_empty()),
            ("forward_headers", Transport::Http, !self.forward_headers.is_empty()),
            ("oauth", Transport::Http, self.oauth.is_some()),
            ("tls", Transport::Http, self.tls.is_some()),
            ("component", Transport::Wasm, self.component.is_some()),
            ("grants", Transport::Wasm, self.grants.is_some()),
        ]
        .into_iter()
        .filter_map(move |(key, owner, is_set)| (is_set && owner != kind).then_some(key))
    }
}

fn positive(key: &str, interval: Option<Interval>, default: Duration) -> Result<Duration> {
    match interval {
        Some(Interval(Duration::ZERO)) => Err(invalid(format!("`{key}` must be longer than zero"))),
        Some(Interval(duration)) => Ok(duration),
        None => Ok(default),
    }
}

/// Expands one server's text, and notes each secret that passes.
struct Resolver<'a> {
    variables: &'a Variables,
    /// A remote server's `env`.
    overrides: IndexMap<String, String>,
    secrets: KnownSecrets,
}

impl Resolver<'_> {
    fn stdio(&mut self, server: &ServerConfig) -> Result<Stdio> {
        let command = self.required(&server.command, "a server needs a `command`, a `url` or a `component`")?;
        let command = match command.contains('/') {
            true => self.variables.absolute(command)?.to_string_lossy().into_owned(),
            false => command,
        };
        let args = server.args.iter().map(|arg| self.variables.expand_home(self.local_text(arg)?));
        let args = args.collect::<Result<Vec<_>>>()?;
        self.secrets.note_args(&args);

        let mut env = self.inherited(&server.inherit_env)?;
        env.extend(self.env(server, Self::local_text)?);
        let cwd = match &server.cwd {
            Some(cwd) => Some(self.path(cwd)?),
            None => self.variables.folder().map(PathBuf::from),
        };
        let sandbox = server.sandbox.as_ref().map(|sandbox| {
            let (read, write) = (self.paths(&sandbox.read)?, self.paths(&sandbox.write)?);
            Ok(ResolvedSandbox { read, write, network: sandbox.network })
        });
        Ok(Stdio { command, args, env, cwd, sandbox: sandbox.transpose()?, checkout: None })
    }

    fn checkout(&mut self, server: &ServerConfig) -> Result<Option<Checkout>> {
        if server.git.is_none() && server.reference.is_none() {
            return Ok(None);
        }
        let url = self.required(&server.git, "`git` needs the address of a repository")?;
        self.secrets.note_within("git", &url);
        // Some hosts take a token in the place of the user.
        self.secrets.note("git", url::Url::parse(&url).as_ref().map_or("", url::Url::username));
        let reference = self.text(server.reference.as_deref().unwrap_or_default())?;
        Checkout::new(&url, reference.trim(), self.variables).map(Some)
    }

    fn wasm(&mut self, server: &ServerConfig) -> Result<Wasm> {
        let component = self.required(&server.component, "a server of type wasm needs a `component`")?;
        let grants = server.grants.clone().unwrap_or_default();
        let mut env = self.inherited(&grants.secrets)?;
        env.iter().for_each(|(name, value)| self.secrets.note(name, value));
        env.extend(self.env(server, Self::local_text)?);
        let hosts = grants.hosts.iter().map(|host| Ok(self.text(host)?.to_lowercase())).collect::<Result<_>>()?;
        let grants = ResolvedGrants { read: self.paths(&grants.read)?, write: self.paths(&grants.write)?, hosts };
        let is_a_name = crate::validate_name(&component).is_ok();
        let component = if is_a_name { component.into() } else { self.variables.absolute(component)? };
        Ok(Wasm { component, env, grants })
    }

    fn remote(&mut self, server: &ServerConfig) -> Result<Remote> {
        self.overrides = self.env(server, Self::text)?;
        let written_url = self.required(&server.url, "a remote server needs a `url`")?;
        let mut url = units::parse_web_url(&written_url).map_err(|cause| invalid(format!("`url`: {cause}")))?;
        self.secrets.note_within("url", &written_url);

        let mut written = Vec::new();
        for (name, value) in &server.headers {
            written.push((self.header_name("headers", name)?, self.text(value)?));
        }
        let key = self.text(server.api_key.as_deref().unwrap_or_default())?;
        if !key.trim().is_empty() {
            let key = key.trim();
            written.push((AUTHORIZATION, format!("Bearer {}", key.strip_prefix("Bearer ").unwrap_or(key))));
        }
        if !url.username().is_empty() || url.password().is_some() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair: Vec<u8> = percent_decode_str(&pair).collect();
            written.push((AUTHORIZATION, format!("Basic {}", STANDARD.encode(pair))));
            url.set_password(None).and(url.set_username("")).expect("a web URL has a host");
        }

        let mut headers = HeaderMap::new();
        for (name, value) in written {
            let shown = shown_key(name.as_str()).to_owned();
            self.secrets.note_variable(name.as_str(), &value);
            let mut value = HeaderValue::from_str(value.trim())
                .map_err(|_| invalid(format!("the header `{shown}` holds a line break or a control character")))?;
            value.set_sensitive(true);
            let is_authorization = name == AUTHORIZATION;
            if headers.try_insert(name, value).map_err(|_| invalid("there are too many headers"))?.is_some() {
                return Err(invalid(match is_authorization {
                    true => "give only one of `api_key`, an Authorization header and a password in the URL".into(),
                    false => format!("the header `{shown}` is given twice"),
                }));
            }
        }

        let mut forward_headers = Vec::new();
        for name in &server.forward_headers {
            let name = self.header_name("forward_headers", name)?;
            if ["authorization", "cookie", "host"].contains(&name.as_str()) || name.as_str().starts_with("x-mews-") {
                return Err(invalid(format!("`forward_headers`: `{name}` is meant for Mews, and is never forwarded")));
            }
            if !forward_headers.contains(&name) {
                forward_headers.push(name);
            }
        }

        let is_authorized = headers.contains_key(AUTHORIZATION);
        if is_authorized && server.oauth.is_some() {
            return Err(invalid("give either `oauth` or a key that is sent as the Authorization header"));
        }
        let oauth = server.oauth.clone().unwrap_or_default().resolved(|text| self.text(text))?;
        self.secrets.note("client_secret", oauth.client_secret.as_deref().unwrap_or_default());
        let tls = Box::new(self.tls(server.tls.clone().unwrap_or_default())?);
        let in_header =
            headers.iter().any(|(name, value)| secrets::is_secret(name.as_str(), value.to_str().unwrap_or_default()));
        let has_key =
            is_authorized || server.oauth.is_none() && (in_header || secrets::shown(&written_url) != written_url);
        Ok(Remote { url, headers, forward_headers, oauth: (!is_authorized).then(|| Box::new(oauth)), has_key, tls })
    }

    fn tls(&mut self, mut tls: Tls) -> Result<Tls> {
        for file in [&mut tls.ca, &mut tls.cert, &mut tls.key] {
            let path = self.text(file.as_deref().unwrap_or_default())?;
            if path.contains("-----BEGIN") {
                return Err(invalid("`tls` takes the paths of files, and not what they hold"));
            }
            let path = (!path.is_empty()).then(|| self.variables.absolute(path)).transpose()?;
            *file = path.map(|path| path.to_string_lossy().into_owned());
        }
        if tls.key.is_some() && tls.cert.is_none() { Err(invalid("`tls.key` needs a `tls.cert`")) } else { Ok(tls) }
    }

    fn header_name(&mut self, key: &str, written: &str) -> Result<HeaderName> {
        let name = HeaderName::try_from(self.text(written)?)
            .map_err(|_| invalid(format!("`{key}`: `{}` is not a header name", shown_key(written))))?;
        if TRANSPORT_HEADERS.contains(&name.as_str()) {
            return Err(invalid(format!("`{key}`: Mews sets `{name}` itself")));
        }
        Ok(name)
    }

    fn env(
        &mut self,
        server: &ServerConfig,
        expand: fn(&mut Self, &str) -> Result<String>,
    ) -> Result<IndexMap<String, String>> {
        let mut env = IndexMap::new();
        for (name, value) in &server.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(invalid("`env`: a name is empty or holds `=`; write each variable as `NAME: value`"));
            }
            let mut value = expand(self, value)?;
            if secrets::is_path(name, &value) {
                value = self.variables.expand_home(value)?;
            }
            self.secrets.note_variable(name, &value);
            env.insert(name.clone(), value);
        }
        Ok(env)
    }

    /// The variables of Mews's environment that `names` select, as far as they are set.
    fn inherited(&mut self, names: &[String]) -> Result<IndexMap<String, String>> {
        let variables = self.variables;
        let mut env = IndexMap::new();
        for pattern in names {
            let pattern = self.text(pattern)?;
            variables.get_shared(&pattern)?;
            for name in variables.shared_names().filter(|name| glob(&pattern, name)) {
                let value = self.lookup(name)?.unwrap_or_default();
                env.insert(name.to_owned(), variables::without_nul(&value)?.to_owned());
            }
        }
        Ok(env)
    }

    fn required(&mut self, text: &Option<String>, missing: &str) -> Result<String> {
        let text = self.text(text.as_deref().unwrap_or_default())?;
        if text.trim().is_empty() { Err(invalid(missing)) } else { Ok(text.trim().to_owned()) }
    }

    fn paths(&mut self, paths: &[String]) -> Result<Vec<PathBuf>> {
        paths.iter().map(|path| self.path(path)).collect()
    }

    fn path(&mut self, path: &str) -> Result<PathBuf> {
        self.variables.absolute(self.local_text(path)?)
    }

    fn text(&mut self, text: &str) -> Result<String> {
        self.secrets.note_defaults(text);
        variables::expand(text, &mut |name| self.lookup(name))
    }

    /// Text in which `${project}` may stand.
    fn local_text(&mut self, text: &str) -> Result<String> {
        self.secrets.note_defaults(text);
        variables::expand_with_project(text, &mut |name| self.lookup(name))
    }

    fn lookup(&mut self, name: &str) -> Result<Option<String>> {
        let value = match self.overrides.get(name) {
            Some(value) => Some(value.clone()),
            None => self.variables.get_shared(name)?,
        };
        if let Some(value) = &value {
            self.secrets.note_variable(name, value);
        }
        Ok(value)
    }
}
