use mews_config::ServerConfig;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{parse, server, variables};

const SECRET: &str = "hush-hush-hush";

#[test]
fn a_secret_is_known_and_never_shown_wherever_it_stands() {
    for keys in [
        "url: 'http://a', api_key: @",
        "url: 'http://a', headers: {Authorization: Bearer @}",
        "url: 'http://a', headers: {X-Api-Key: @}",
        "url: 'http://a', headers: {X-Any: 'x ${MY_TOKEN}'}",
        "url: 'http://a/${MY_TOKEN}/mcp'",
        "url: 'http://a/mcp?x=1&apiKey=@&y=2'",
        "url: 'http://a/${T}', env: {T: '${MY_TOKEN}'}",
        "command: x, env: {GITHUB_TOKEN: @}",
        "command: x, env: {PGPASSWORD: @}",
        "command: x, env: {DSN: 'host=a password=@ port=1'}",
        r#"command: x, env: {HEADERS: '{"Authorization": "Bearer @"}'}"#,
        "command: x, inherit_env: [MY_*]",
        "command: x, args: ['${MY_TOKEN}']",
        "command: x, args: ['${NO_TOKEN:-@}']",
        "command: x, args: [--api-key, @]",
        "command: x, args: [--access-token=@]",
        "command: x, args: [-e, API_KEY=@]",
        "command: x, args: [--header, 'Authorization: Bearer @']",
        "command: x, args: [--header, 'X-Api-Key:@']",
        "command: sh, args: [-c, 'TOKEN=@ exec x']",
        "command: sh, args: [-c, 'x --password \"@\" -v']",
        "component: x, grants: {secrets: [MY_TOKEN]}",
    ] {
        let written = server(&keys.replace('@', SECRET));
        let resolved = written.resolve(&variables().with("MY_TOKEN", SECRET)).unwrap();
        assert_eq!(resolved.secrets(), [SECRET], "{keys}");
        let shown = format!("{written:?} {resolved:?} {:?}", resolved.reach);
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn only_secrets_are_removed_from_results() {
    for (keys, expected) in [
        ("env: {DB: 'postgres://me:pw@db/x'}", &["postgres://me:pw@db/x"][..]),
        ("args: ['pg://me:long%20password@db']", &["pg://me:long%20password@db", "long%20password", "long password"]),
        ("inherit_env: [AWS_*]", &["/JalrXUtnFEMI/K7MDENG/bPxRfiCY"]),
        ("env: {API_KEY: short, AUTH_USER: someone@example.com}", &[]),
        ("env: {SSH_KEY: /home/me/.ssh/id_ed25519, TOKEN_FILE: tokens/current.txt}", &[]),
        ("env: {SECRETS_REGION: ap-southeast-2, TOKENIZER: sentence-piece, URL: 'https://a.example:8443/a@b'}", &[]),
        ("args: [--key, /etc/ssl/private/a.pem, --no-auth, some-long-argument, --keyboard, united-kingdom]", &[]),
    ] {
        assert_eq!(server(&format!("command: x, {keys}")).resolve(&variables()).unwrap().secrets(), expected, "{keys}");
    }
}

#[test]
fn a_target_is_shown_as_far_as_it_is_safe() {
    for (keys, expected) in [
        (
            "command: npx, args: [-y, '@scope/secret-server@1.2', ~/my notes]",
            r#"npx -y @scope/secret-server@1.2 "~/my notes""#,
        ),
        ("command: x, args: [--token, abc, --token, '${T}', --key=a b, -v]", "x --token *** --token ${T} --key=*** -v"),
        ("command: x, args: ['postgres://me:p@ss@db/x']", "x postgres://me:***@db/x"),
        ("command: x, args: [ghp_16C7e42F292c6912E7710c838]", "x ghp_***"),
        ("url: 'https://a.example/s/ZjM0NTY3ODkwYWJjZGVm1/mcp?key=a&b=c'", "https://a.example/s/***/mcp?key=***&b=c"),
    ] {
        assert_eq!(server(keys).shown_target(), expected);
    }
}

#[test]
fn the_rest_of_a_config_prints_no_secret() {
    let config = parse(
        "agents: {a: {token: hush}}\napprovals: {webhook: 'https://a/hush'}\nplugins: {p: {settings: {k: hush}}}",
    );
    assert!(!format!("{config:?}").contains("hush"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_flags_value_is_hidden_among_any_arguments(other in "(key|--|=|:|://|@| |'|\"|é|Bearer|:-|a){0,12}") {
        let args = vec![other.clone(), "--token".into(), format!("hush{other}"), format!("--token=hush{other}")];
        let server = ServerConfig { command: Some("x".into()), args, ..Default::default() };
        prop_assert!(!server.resolve(&variables()).unwrap().shown_target().contains("hush"));
    }
}
