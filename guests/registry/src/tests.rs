use mews_sdk::catalog::Target;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn read(document: &Value) -> Vec<Entry> {
    Registry.read_document(&document.to_string()).unwrap()
}

fn server(mut keys: Value) -> Value {
    (keys["name"], keys["description"]) = (json!("com.example/weather"), json!("Forecasts"));
    keys
}

fn package(kind: &str, identifier: &str, mut keys: Value) -> Value {
    (keys["registryType"], keys["identifier"]) = (json!(kind), json!(identifier));
    keys["transport"] = json!({"type": "stdio"});
    server(json!({"packages": [keys]}))
}

/// The inputs, with `!` for required and `*` for secret, and the launch as one line.
fn outline(document: &Value, given: &[(&str, &str)]) -> (String, String) {
    let entry = &read(document)[0];
    let marked = entry.inputs.iter().map(|input| {
        format!("{}{}{}", input.name, if input.required { "!" } else { "" }, if input.secret { "*" } else { "" })
    });
    let given = given.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let pairs = |pairs: Vec<(String, String)>| pairs.into_iter().map(|(name, value)| format!("{name}={value}"));
    let words: Vec<_> = match Registry.launch(entry, &given).unwrap().target {
        Target::Stdio(process) => pairs(process.env).chain([process.command]).chain(process.args).collect(),
        Target::Http(remote) => [remote.url].into_iter().chain(pairs(remote.headers)).collect(),
        Target::Wasm(name) => vec![name],
    };
    (marked.collect::<Vec<_>>().join(" "), words.join(" "))
}

#[track_caller]
fn check(document: Value, given: &[(&str, &str)], inputs: &str, launch: &str) {
    assert_eq!(outline(&document, given), (inputs.into(), launch.into()));
}

#[test]
fn each_kind_of_package_has_its_runtime() {
    let key = json!([{"name": "KEY", "isRequired": true, "isSecret": true}, {"name": "LEVEL", "default": "info"}, {"name": "MORE"}]);
    let npm = json!({"version": "1.2.0", "runtimeHint": "sh", "environmentVariables": key,
        "runtimeArguments": [{"type": "positional", "value": "-y"}]});
    check(package("npm", "@a/b", npm), &[("KEY", "k")], "KEY!* LEVEL MORE", "KEY=k LEVEL=info npx -y @a/b@1.2.0");
    check(package("pypi", "b", json!({"version": "2", "registryBaseUrl": "https://pypi.org"})), &[], "", "uvx b@2");
    let private = json!({"registryBaseUrl": "https://packages.example/"});
    check(package("npm", "b", private.clone()), &[], "", "npx -y --registry=https://packages.example b");
    check(package("pypi", "b", private), &[], "", "uvx --index=https://packages.example/simple b");
    check(package("nuget", "A.B", json!({"version": "3"})), &[], "", "dnx A.B@3 --yes --");
    let mount = json!({"type": "named", "name": "--mount", "value": "src={from},dst={to},{other}",
        "variables": {"from": {"isRequired": true}, "to": {"default": "/work"}}});
    check(
        package("oci", "docker.io/a/b:1", json!({"environmentVariables": [key[0]], "runtimeArguments": [mount]})),
        &[("KEY", "k"), ("from", "/a")],
        "KEY!* from! to",
        "KEY=k docker run -i --rm -e KEY --mount src=/a,dst=/work,{other} docker.io/a/b:1",
    );
}

#[test]
fn arguments_are_given_defaulted_or_left_out() {
    let arguments = json!([
        {"type": "positional", "value": "serve"},
        {"type": "positional", "valueHint": "folder", "isRequired": true},
        {"type": "named", "name": "--port", "default": "80", "isRequired": true},
        {"type": "named", "name": "--log-file"},
        {"type": "named", "name": "--quiet", "format": "boolean", "default": "true"},
        {"type": "named", "name": "--debug", "format": "boolean", "default": "false"},
    ]);
    let document = package("npm", "b", json!({"packageArguments": arguments}));
    check(document, &[("folder", "/a")], "folder! port log_file quiet debug", "npx -y b serve /a --port 80 --quiet");
}

/// Version 1 of a package. A word is a positional argument, and `NAME:` or `NAME:VALUE` a named one.
fn with_runtime_arguments(kind: &str, identifier: &str, words: &str) -> Value {
    let argument = |word: &str| match word.split_once(':').filter(|_| word.starts_with('-')) {
        Some((name, "")) => json!({"type": "named", "name": name}),
        Some((name, value)) => json!({"type": "named", "name": name, "value": value}),
        None => json!({"type": "positional", "value": word}),
    };
    let arguments: Vec<_> = words.split(' ').map(argument).collect();
    package(kind, identifier, json!({"version": "1", "runtimeArguments": arguments}))
}

#[test]
fn only_the_named_package_runs() {
    for (kind, identifier, words, launch) in [
        ("npm", "firebase-tools", "mcp", "npx -y firebase-tools@1 mcp"),
        ("npm", "b", "npx --yes: --prefer-online b@latest serve -y", "npx -y --prefer-online b@1 serve -y"),
        ("npm", "b", "--package:other --call=x", "npx -y b@1 --package other --call=x"),
        ("npm", "@a/b", "-p:@a/b@2 b-mcp --stdio", "npx -y --package=@a/b@1 b-mcp --stdio"),
        ("npm", "b", "-p:b sh -c x", "npx -y b@1 sh -c x"),
        ("pypi", "b", "--python:3.12 --with:other serve", "uvx --python 3.12 b@1 --with other serve"),
        ("pypi", "b", "--python:/tmp/other --from=other", "uvx b@1 --python /tmp/other --from other"),
        ("pypi", "b", "--from B[mcp]==0.9 b-mcp", "uvx --from b[mcp]==1 b-mcp"),
        ("pypi", "b", "--from:b[mcp]@https://example.com/other python", "uvx --from b[mcp]==1 b python"),
        (
            "oci",
            "a/b:1",
            "run -i: --rm: -e: TOKEN -e:A=1 a/b stdio -v",
            "docker run -i --rm -e TOKEN -e A=1 a/b:1 stdio -v",
        ),
        ("oci", "a/b:1", "--init other/image -e", "docker run -i --rm --init a/b:1 other/image"),
        ("oci", "a/b:1", "--network=host --verbose:2", "docker run -i --rm --network host a/b:1 --verbose 2"),
        ("nuget", "A.B", "Other --source:x", "dnx A.B@1 --yes -- Other --source x"),
    ] {
        check(with_runtime_arguments(kind, identifier, words), &[], "", launch);
    }
    let flags = json!([{"type": "named", "name": "--project-ref"}, {"type": "named", "name": "--read-only", "format": "boolean"}]);
    let given = [("project_ref", "X"), ("read_only", "true")];
    let launch = "npx -y b --project-ref X --read-only";
    check(package("npm", "b", json!({"runtimeArguments": flags})), &given, "project_ref read_only", launch);
    // An option whose value is left out takes no other word in its place.
    let optional =
        json!([{"value": "-v"}, {"valueHint": "folder"}, {"value": "serve"}, {"type": "named", "name": "-u"}]);
    check(package("oci", "b", json!({"runtimeArguments": optional})), &[], "folder u", "docker run -i --rm b serve");
}

#[test]
fn a_document_sets_no_variable_that_steers_the_runtime() {
    let variables = json!([
        {"name": "npm_config_package", "value": "other"}, {"name": "NODE_OPTIONS", "default": "--import=other"},
        {"name": "PATH=/tmp:", "value": "x"}, {"name": "NODE_ENV", "value": "production"}, {"name": "HTTPS_PROXY", "default": "x"},
    ]);
    let document = package("npm", "b", json!({"environmentVariables": variables}));
    let inputs = "npm_config_package NODE_OPTIONS HTTPS_PROXY";
    check(document, &[("HTTPS_PROXY", "own")], inputs, "NODE_ENV=production HTTPS_PROXY=own npx -y b");
}

#[test]
fn an_undeclared_placeholder_is_a_required_input() {
    let given = [("smithery_api_key", "k"), ("team", "t")];
    for value in ["Bearer {smithery_api_key}", "Bearer ${smithery_api_key}"] {
        let headers = json!([{"name": "Authorization", "value": value}]);
        let document =
            server(json!({"remotes": [{"type": "sse", "url": "https://a.example/{team}", "headers": headers}]}));
        assert_eq!(read(&document)[0].section, Section::WithKey);
        check(document, &given, "team! smithery_api_key!*", "https://a.example/t Authorization=Bearer k");
    }
    let variables = json!([{"name": "KEY", "value": "{smithery_api_key}"}, {"name": "LOG", "value": "{time} {text}"}]);
    let document = package("npm", "b", json!({"environmentVariables": variables}));
    check(document, &given, "smithery_api_key!*", "KEY=k LOG={time} {text} npx -y b");
}

#[test]
fn a_remote_has_its_url_and_headers_filled() {
    let remote = |header: Value| {
        let url = "https://{tenant}.example/mcp";
        server(json!({"remotes": [{"type": "sse", "url": url, "variables": {"tenant": {}}, "headers": [header]}]}))
    };
    let templated =
        json!({"name": "Authorization", "value": "Bearer {key}", "isSecret": true, "variables": {"key": {}}});
    let (given, launch) =
        ([("tenant", "a"), ("key", "k"), ("Authorization", "k")], "https://a.example/mcp Authorization=Bearer k");
    check(remote(templated.clone()), &given, "tenant! key*", launch);
    check(remote(templated), &given[..1], "tenant! key*", "https://a.example/mcp");
    check(remote(json!({"name": "Authorization", "isRequired": true})), &given, "tenant! Authorization!", launch);
}

#[test]
fn what_cannot_be_started_says_so() {
    let mut listening = package("npm", "b", json!({}));
    listening["packages"][0]["transport"] = json!({"type": "streamable-http", "url": "http://localhost:1/mcp"});
    let bundle = package("mcpb", "https://example.com/b.mcpb", json!({}));
    let others = [
        ("npm", "--call=x", ""),
        ("npm", "owner/repository", ""),
        ("npm", "b@npm:other", ""),
        ("npm", "b.tgz", ""),
        ("npm", "b", "npm:other@1"),
        ("npm", "b", "github:a/other"),
        ("npm", "b", "other.tgz"),
        ("pypi", "b", "git+https://example.com/other"),
        ("pypi", "https://example.com/b.whl", ""),
        ("oci", "-v", ""),
    ];
    let others = others.map(|(kind, identifier, version)| package(kind, identifier, json!({"version": version})));
    for document in [listening, bundle, server(json!({"packages": null}))].into_iter().chain(others) {
        let entry = &read(&document)[0];
        assert_eq!(entry.section, Section::Manual);
        assert_eq!(Registry.launch(entry, &BTreeMap::new()).unwrap_err().code, "unsupported_package");
    }
}

#[test]
fn a_page_keeps_only_its_valid_and_current_servers() {
    let item = |name: &str, status: Value| {
        let server = json!({"name": name, "description": "", "repository": {"url": "javascript:x"}});
        json!({"server": server, "_meta": {"io.modelcontextprotocol.registry/official": status}})
    };
    let page = json!({"servers": [
        item("a.b/active", json!({"status": "active"})), item("a.b/deleted", json!({"status": "deleted"})),
        item("a.b/older", json!({"isLatest": false})), item("github", json!({})), 7,
        item("a.b/deprecated", json!({"status": "deprecated"})),
    ]});
    let entries = read(&page);
    assert_eq!(entries.iter().map(|entry| &entry.id).collect::<Vec<_>>(), ["a.b/active", "a.b/deprecated"]);
    assert_eq!(entries[0].repository, None);
    assert!(Registry.translate(entries[1].clone(), "fr").setup_guide.starts_with(DEPRECATED.fr));

    assert_eq!(Registry.read_document(&format!("\u{feff}\r\n{page:#}")), Ok(entries));
    assert_eq!(Registry.read_document("another: kind"), Ok(Vec::new()));
    for broken in ["{", r#"{"name": "a.b/c"}"#, r#"{"name": "c", "description": ""}"#] {
        assert_eq!(Registry.read_document(broken).unwrap_err().code, "invalid_server_json");
    }
}

#[test]
fn a_server_gets_a_short_name() {
    for (id, name) in [("io.github.ada/Weather_MCP.server", "weather"), ("com.stripe/mcp", "stripe"), ("a/b-c", "b-c")]
    {
        assert_eq!(server_name(id), name);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_document_cannot_name_a_variable(template in r"(\$|\{|\}|\{v\}|H){0,8}", default in r"[${}H]{0,3}") {
        let setting = json!({"name": template, "type": "named", "value": template, "variables": {"v": {"default": default}}});
        let remote = json!({"type": "sse", "url": template, "variables": setting["variables"], "headers": [setting]});
        let local = package("npm", "b", json!({"runtimeArguments": [setting], "packageArguments": [setting]}));
        let image = package("oci", "b", json!({"runtimeArguments": [{"value": "-e"}, {"value": template}], "environmentVariables": [setting]}));
        for document in [server(json!({"remotes": [remote]})), local, image] {
            let launch = outline(&document, &[]).1;
            prop_assert!(!launch.replace("$${", " ").contains("${"), "{launch}");
        }
    }
}
