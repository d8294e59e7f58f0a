use mews_sdk::Plugin;
use mews_sdk::mask::{Action, Mask};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::settings::Privacy;

/// The text as the host would rewrite it.
fn masked_with(settings: &Value, text: &str) -> String {
    let mut findings = Privacy::from_settings(&settings.to_string()).unwrap().find(text);
    findings.sort_by_key(|finding| finding.range.start);
    let (mut result, mut copied) = (String::new(), 0);
    for finding in findings {
        assert!(!text[finding.range.clone()].is_empty());
        if finding.action == Action::Mask {
            result += &format!("{}[{}]", &text[copied..finding.range.start.max(copied)], finding.kind.to_uppercase());
            copied = finding.range.end.max(copied);
        }
    }
    result + &text[copied..]
}

fn masked(text: &str) -> String {
    masked_with(&json!({}), text)
}

/// In each case, `«…»` marks what must become the placeholder.
fn check_with(settings: &Value, placeholder: &str, cases: &[&str]) {
    let wrong = cases.iter().filter_map(|case| {
        let expected: Vec<_> = case.split(['«', '»']).step_by(2).collect();
        let got = masked_with(settings, &case.replace(['«', '»'], ""));
        (got != expected.join(placeholder)).then(|| format!("{case:?} became {got:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

fn check(placeholder: &str, cases: &[&str]) {
    check_with(&json!({}), placeholder, cases);
}

/// Tokens are made here, so that no scanner takes this file for a leak.
fn random(length: usize) -> String {
    "q7Zr2LmX9vTb4KwN8sYd".chars().cycle().take(length).collect()
}

#[test]
#[rustfmt::skip]
fn finds_email_addresses() {
    check("[EMAIL]", &[
        "Write to «a.b+c@mail.example.co.uk».", "<«o'x@example.com»>, '«b@example.org»'", "email=«a@example.com»&x=1",
        "«árvíz@példa.example»-ra", "«用户@例子.测试»", "«a@example.com»に送る", "«e\u{301}@xn--plda-bpa.xn--p1ai»",
        "«\"a b\"@example.com»", "[«a@example.com»](mailto:«a@example.com»)", "«a@example.com».pdf", "«1@163.example»",
        "«4111111111111111@example.com»", "https://example.com/?to=«a%40example.com»", "_«a@example.com»_",
    ]);
}

#[test]
#[rustfmt::skip]
fn finds_phone_numbers() {
    check("[PHONE]", &[
        "«+1 (202) 555-0143 ext. 12».", "«+12025550143»", "«(202) 555-0143»", "«202.555.0143x7»", "«1-800-555-0143»",
        "«+44 (0)20 7946 0958»", "«020 7946 0958»", "«07700 900123»", "«06 39 98 12 34»", "«01.99.00.12.34»",
        "«+33\u{a0}6\u{a0}39\u{a0}98\u{a0}12\u{a0}34»", "«030 / 23125 123»", "«(+36) 1 555 0143»", "«06-30/555-0143»",
        "«0036 30 555 0143»", "(«202-555-0143»)", "«202-555-0143» «202-555-0144»", "«202-555-0143»/«202-555-0144»",
        "Phone: «555 0143»", r#"{"homePhone": «2025550143»}"#, "Telefonszáma: «5550143»", "Tél. : «99001234»",
        "call me at «2025550143» 24 hours a day", "id,phone\n1,«2025550143»\n2,«2025550144»",
    ]);
}

#[test]
#[rustfmt::skip]
fn finds_numbers_with_check_digits() {
    check("[IBAN]", &[
        "«GB82 WEST 1234 5698 7654 32» EUR", "«HU42117730161111101800000000»", "«de89 3704 0044 0532 0130 00».",
        "«FR14 2004 1010 0505 0001 3M02 606»", "«NO9386011117947»", "«MT84 MALT 0110 0001 2345 MTLC AST0 01S»",
    ]);
    check("[CREDIT_CARD]", &[
        "«4111111111111111»", "«6759 4720 7691»", "«4111 1111 1111 1111» 12/28 123", "«3782 822463 10005»", "«5555-5555-5555-4444»",
        "2026-01-15 «4111 1111 1111 1111» «5555 5555 5555 4444»", "card no. «123456789015»", "1,«4111111111111111»,2",
        "A kártyaszáma «9999 9999 9999 9995»", "«4111 1111 1111 1111» 2028", r#"{"id": «4111111111111111»}"#,
    ]);
    check("[SSN]", &["«123-45-6789»", "«123 45 6789»", "SSN: «123456789»"]);
    check("[BANK_ACCOUNT]", &["«11773016-11111018»", "«11773016-11111018-00000000»", "számlaszám: «1177301611111018»"]);
    check("[TAX_NUMBER]", &["«8365670003»", "«12345676-2-41»", "«HU12345676»", "Adószám: «12345676241»"]);
    check("[PERSONAL_ID]", &[
        "«2 95 10 99 126 111 93»", "«253072B07300470»", "«2 53 07 2A 073 004 43»", "«1 800101 0016»", "«30501010014»",
    ]);
    check("[TAJ_NUMBER]", &[
        "«123 456 788»", "«123-456-788»", "TAJ-szám: «123456788»", "| Név | TAJ |\n|-|-|\n| A | «123456788» |",
    ]);
}

#[test]
fn finds_secrets() {
    let (key, dashes) = (random(64), "-----");
    let cases = [
        format!("TOKEN=«ghp_{}»;", random(36)),
        format!("«AKIA{}»", random(16).to_uppercase()),
        format!("aws_secret_access_key = «{}/+»", random(38)),
        format!("_«sk-ant-api03-{}».", random(95)),
        format!("«SG.-{}.{}».", random(21), random(43)),
        format!("https://«hooks.slack.com/services/T0AAA1AAA/B0BBB2BBB/{}»", random(24)),
        format!("Bearer «eyJ{0}.eyJ{0}.{0}». Next", random(20)),
        format!("«{dashes}BEGIN RSA PRIVATE KEY{dashes}\r\n{key}\r\nAA==\r\n{dashes}END RSA PRIVATE KEY{dashes}» ok"),
        format!("«{dashes}BEGIN PRIVATE KEY{dashes}\n{key}\nq7Z»…"),
        "postgres://app:«p@ss:w#rd»@db.example.com:5432/app".into(),
        "redis://:«s3cret»@cache".into(),
        "https://app:«p%40ss»@example.com".into(),
    ];
    check("[SECRET]", &cases.each_ref().map(String::as_str));
}

#[test]
#[rustfmt::skip]
fn leaves_the_ordinary_alone() {
    check("", &[
        "2026-01-15T10:20:30.123456+01:00", "15/01/2026 10:20", "01.02.2026 12", "2026. 01. 15.", "20240108-20240115",
        "v10.12.3", "1.0.0-20260115", "pkg@1.2.3-beta.rc", "icon@2x.png", "getty@tty1.service", "@app.route('/')",
        "git@example.com:a/b.git", "https://user@example.com", "1,234,567.89", "123 456 788 €", "0.4111111111111111",
        "4111111111111111.5", "-4111111111111111", "Order 4111111111111111", "ORD-202-555-0143", "1768472430123",
        "123456788", "2025550143", "phone model 12345678", "x +2147483647", "+47.4979123", "192.168.100.200",
        "123e4567-e89b-12d3-a456-426614174000", "41111111-1111-1111-8111-411111111111", "a4111111111111111",
        "01 02 03 04 05", "100 123 456 788 100", "4111 1111 1111 1112", "GB82 WEST 1234 5698 7654 33", "666-45-6789",
        "123-00-6789", "11773016-11111019", "8365670004", "12345677-2-41", "1 800101 0018", "2 95 10 99 126 111 94",
        "123-456-789", "#0290-2026-11-09", "48 8B 05 12 00 00 00", "(4951948911778577463, 2037035976334486086)",
        "22 11 00 55 44 77 66 88 99 aa", "ftp://[user:password@]host",
        "postgres://app:${PASSWORD}@db", "https://a:***@example.com", "id,total\n1,2025550143",
        "sk-your-own-api-key-goes-right-here-please", "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "line == '-----BEGIN PRIVATE KEY-----' || line == '-----END PRIVATE KEY-----'",
    ]);
}

#[test]
#[rustfmt::skip]
fn reads_behind_escapes() {
    check("[EMAIL]", &[r"\u00e9\n«a\u0040example.com»\t", r"\\n«\\u00e9\\u0040example.com»\\n", r"\ud83d «\ud840\udc00@a.test»"]);
    check("[PHONE]", &[r#"{\"phone\":\"«5550143»\"}"#, r"x\n«\u002B36 30\/555-0143»", "tel=«%2B12025550143»"]);
}

#[test]
#[rustfmt::skip]
fn finds_ip_addresses_when_asked() {
    check_with(&json!({"actions": {"ip_address": "mask"}}), "[IP_ADDRESS]", &[
        "«192.0.2.1»:80, host:«192.0.2.1».", "[«2001:db8::1»]:80", "ip:«2001:db8::1»",
        "127.0.0.1 1.2.3.4.5 v1.2.3.4 10:20:30 u8::MAX 999.1.1.1",
    ]);
}

#[test]
fn follows_its_settings() {
    let settings = json!({
        "actions": {"ssn": "off", "email": "warn"},
        "patterns": [{"kind": "staff", "regex": r"EMP-\d+|z*"}, {"kind": "ticket", "regex": "T-1", "action": "warn"}],
        "allow": ["emp-0", "4111-1111-1111-1111", "@Example.com"],
    });
    check_with(&settings, "[STAFF]", &[r"\n«EMP-\u0031» EMP-0 T-1 123-45-6789 a@example.org 4111111111111111"]);
    check_with(&settings, "[CREDIT_CARD]", &["«5555555555554444»@example.org 5555555555554444@example.com"]);
    let found = Privacy::from_settings(&settings.to_string()).unwrap().find("a@example.com.test a@example.com T-1");
    let found: Vec<_> = found.iter().map(|finding| (finding.kind.as_str(), finding.action)).collect();
    assert_eq!(found, [("email", Action::Warn), ("ticket", Action::Warn)]);
}

#[test]
fn a_pattern_finds_what_its_regex_finds() {
    for (regex, case) in
        [("ab?c", "é «ac» «abc»"), (r"\bid-\d", "xid-1 «id-2»"), ("a1|b2", "«b2» «a1»"), ("(?i)k1", "«K1»")]
    {
        check_with(&json!({"patterns": [{"kind": "x", "regex": regex}]}), "[X]", &[case]);
    }
}

#[test]
fn names_what_is_wrong_with_settings() {
    for (settings, cause) in [
        (json!({"actions": {"mail": "off"}}), "`mail`"),
        (json!({"actions": {"email": "hide"}}), "`hide`"),
        (json!({"patterns": [{"kind": "a b", "regex": "x"}]}), "`a b`"),
        (json!({"patterns": [{"kind": "staff", "regex": "("}]}), "regex of `staff`"),
    ] {
        let message = Privacy::from_settings(&settings.to_string()).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
    }
}

const VALUES: &[(&str, &str)] = &[
    ("é.a@example.com", "[EMAIL]"),
    ("+36 30/555-0143", "[PHONE]"),
    ("GB82 WEST 1234 5698 7654 32", "[IBAN]"),
    ("4111\u{202f}1111\u{202f}1111\u{202f}1111", "[CREDIT_CARD]"),
    ("123-45-6789", "[SSN]"),
    ("11773016-11111018", "[BANK_ACCOUNT]"),
    ("12345676-2-41", "[TAX_NUMBER]"),
    ("253072B07300470", "[PERSONAL_ID]"),
    ("123-456-788", "[TAJ_NUMBER]"),
    ("eyJhbGciOiJub25lIn0.e30.", "[SECRET]"),
];

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "0", "1", "20", "555", "4111", "123456", "2A", " ", "-", ".", "/", "(", ")", "+", "@", ":", "://", ",", "|", "\n",
    "\"", "\\", "\\u", "d83d", "\\n", "%40", "é", "\u{a0}", "–", "😀", "a", "com", "x", "HU", "NO93", "tel", "card",
    "eyJ", "SG.", "ghs_", "q7Zr2LmX9vTb4KwN8sYd", "-----", "BEGIN PRIVATE KEY-----", "END ", "aws_secret_access_key",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn finds_a_value_at_any_offset_however_it_is_escaped(
        (value, placeholder) in select(VALUES),
        before in "([xyé😀 \n\t\"]{0,90}[ \n\t\"])?",
        after in "([ \n\t\"][xyé😀 \n\t\"]{0,90})?",
        escaped in any::<u32>(),
        depth in 0..3,
    ) {
        let escape = |(place, c): (usize, char)| match escaped >> place & 1 {
            1 => format!("\\u{:04x}", u32::from(c)),
            _ => c.into(),
        };
        let spelled: String = value.chars().enumerate().map(escape).collect();
        let nest = |inner: &str| (0..depth).fold(format!("{before}{inner}{after}"), |text, _| json!(text).to_string());
        prop_assert_eq!(masked(&nest(&spelled)), nest(placeholder));
    }

    #[test]
    fn any_text_gives_whole_spans_and_json_stays_json(parts in prop::collection::vec(select(FRAGMENTS), 0..60)) {
        let settings = json!({"actions": {"ip_address": "mask"}});
        masked_with(&settings, &parts.concat());
        let result = masked_with(&settings, &json!([parts.concat(), parts]).to_string());
        prop_assert!(serde_json::from_str::<(String, Vec<String>)>(&result).is_ok(), "{result}");
    }
}
