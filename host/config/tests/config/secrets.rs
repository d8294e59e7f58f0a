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
fn a_name_and_its_value_are_weighed_together() {
    let innocent = [
        ("SONAR_PROJECT_KEY", "acme-storefront"),
        ("KUBE_SECRETS_NAMESPACE", "payments-prod"),
        ("S3_KEY_PREFIX", "reports/2027/"),
        ("AZURE_KEY_VAULT_NAME", "AcmeProduction2"),
        ("API_KEY_HEADER", "Authorization"),
        ("OAUTH_TOKEN_URL", "https://login.example.com/oauth2/v1/token"),
        ("SECRET_NAME", "prod/db/primary"),
        ("SECRET_ID", "prod/k8s/primary"),
        ("PASSWORD_POLICY", "at-least-twelve"),
        ("tokenScopes", "read:org write:packages"),
        ("MODEL", "sk-learn-random-forest"),
    ];
    let secret = [
        ("DB_PASSWORD", "payments-prod"),
        ("PGPASSWORD", "/correct/horse/battery"),
        ("PASSWORD_PROD", "letmein-please"),
        ("PROJECT_PASSWORD_KEY", "acme-storefront"),
        ("MEILI_MASTER_KEY", "change-me-later"),
        ("SECRET_KEY_BASE", "development-only"),
        ("PROJECT_API_KEY", "acme-storefront"),
        ("POSTHOG_PROJECT_KEY", "phc_x7Kq2mPz9RtL4vWn"),
        ("VAULT_SECRET_ID", "841771dc-11c9-bbc7-bcac-6a3945a69cd9"),
        ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNNEXAMPLEX"),
        ("TOKEN_URL", "https://example.com/t/9f8e7d6c5b4a"),
        ("GITHUB", "ghp_16C7e42F292c6912E7710c838"),
    ];
    for (pairs, is_secret) in [(&innocent[..], false), (&secret[..], true)] {
        for (name, value) in pairs {
            let mut places = vec![format!("env: {{{name}: '{value}'}}")];
            if !["GITHUB", "PGPASSWORD"].contains(name) {
                places.extend([format!("args: [--{name}, '{value}']"), format!("args: [-e, '{name}={value}']")]);
            }
            for keys in places {
                let resolved = server(&format!("command: x, {keys}")).resolve(&variables()).unwrap();
                assert_eq!(resolved.secrets().iter().any(|secret| secret == value), is_secret, "{keys}");
                assert!(keys.starts_with("env") || resolved.shown_target().contains(value) != is_secret, "{keys}");
            }
        }
    }
}

#[test]
fn an_operator_marks_a_variable_either_way() {
    let variables = variables().with("SITE_KEY", SECRET).with("SALT", SECRET);
    for (keys, expected) in [
        ("env: {A_KEY: @}, plain_env: [A_KEY]", &[][..]),
        ("args: [--key, '${SITE_KEY}'], plain_env: [SITE_KEY]", &[]),
        ("args: ['${NO_KEY:-@}'], plain_env: [NO_KEY]", &[]),
        ("inherit_env: [SITE_KEY], plainEnv: [SITE_KEY]", &[]),
        ("env: {DB: 'pg://me:@@db'}, plain_env: [DB]", &["DB"]),
        ("env: {SECRET_NAME: @}, secret_env: [SECRET_NAME]", &["SECRET_NAME"]),
        ("args: ['${SALT}'], secret_env: [SALT]", &["SALT"]),
    ] {
        let written = server(&format!("command: x, {}", keys.replacen('@', SECRET, 1)));
        let resolved = written.resolve(&variables).unwrap();
        assert_eq!(resolved.secret_names(), expected, "{keys}");
        assert!(resolved.secrets().iter().all(|secret| secret == SECRET), "{keys}");
    }
    let both = server("command: x, secret_env: [A], plain_env: [A]").resolve(&variables).unwrap_err();
    assert_eq!(both.to_string(), "`A` is in both `secret_env` and `plain_env`");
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
