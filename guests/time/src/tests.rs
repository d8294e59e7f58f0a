use mews_sdk::server::Content;

use super::*;

/// Asks at 2024-07-01 23:30:00.250 UTC, with Budapest as the default zone.
#[track_caller]
fn check(tool: &str, arguments: &str, is_error: bool, expected: &[&str]) {
    host::set_now(1_719_876_600_250);
    let result = Clock::from_settings(r#"{"zone":"Europe/Budapest"}"#).unwrap().call_tool(tool, arguments).unwrap();
    let [Content::Text(text)] = &result.content[..] else { panic!("{result:?}") };
    assert_eq!(result.is_error, is_error, "{text}");
    for part in expected {
        assert!(text.contains(part), "{text} lacks {part}");
    }
}

#[test]
fn tells_the_time() {
    check("get_current_time", "{}", false, &["2024-07-02T01:30:00+02:00", "Tuesday", r#""is_dst":true"#]);
    check("get_current_time", r#"{"timezone":"asia/kolkata"}"#, false, &["Asia/Kolkata", "T05:00:00+05:30", "false"]);
    check("get_current_time", r#"{"timezone":"Mars/Olympus"}"#, true, &["Unknown time zone", "Mars/Olympus"]);
    check("get_current_time", r#"{"timezone":1}"#, true, &["Invalid arguments"]);
}

#[test]
fn converts() {
    for (time, date, is_error, expected) in [
        ("9:00", "", false, &["2024-07-02T09:00:00+02:00", "2024-07-02T04:30:00-02:30", "\"-4:30\""][..]),
        ("00:10:05", "2024-01-01", false, &["2023-12-31T19:40:05-03:30", "Sunday"]),
        ("02:30", "2024-03-31", false, &["2024-03-31T03:30:00+02:00", "skip"]),
        ("02:30", "2024-10-27", false, &["2024-10-27T02:30:00+02:00", "twice"]),
        ("25:00", "", true, &["24-hour"]),
        ("4:30 PM", "", true, &["24-hour"]),
        ("10:00", "2023-02-29", true, &["not a date"]),
    ] {
        let zones = r#""source_timezone":"Europe/Paris","target_timezone":"America/St_Johns""#;
        check("convert_time", &format!(r#"{{{zones},"time":"{time}","date":"{date}"}}"#), is_error, expected);
    }
}

#[test]
fn refuses_an_unknown_default_zone() {
    assert_eq!(Clock::from_settings(r#"{"zone":"Nowhere"}"#).err().unwrap().code, "invalid_settings");
}
