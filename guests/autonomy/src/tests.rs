use mews_sdk::{Server, Tool};

use super::*;

fn call(name: &str, annotations: &str) -> Call<'static> {
    let (server, name) = name.split_once('/').unwrap_or(("server", name));
    let tool = Tool::default().with_name(name).with_annotations(annotations);
    Call::default().with_tool(tool).with_server(Server::default().with_name(server))
}

#[test]
fn tools_are_sorted() {
    let (reads, writes, destroys) =
        (r#"{"readOnlyHint":true}"#, r#"{"readOnlyHint":false}"#, r#"{"destructiveHint":true}"#);
    let cases = [
        (
            "delete",
            "{}",
            "delete_file dropTable kubectl_delete API-delete-a-block find_and_remove_rows search_index_delete",
        ),
        ("payment", "{}", "create_refund pay_invoice send_payment cancel_subscription transfer"),
        ("permissions", "{}", "share_document add_collaborator set_role update_permissions"),
        ("publish", "{}", "publish_post create_release post_tweet"),
        ("message", "{}", "slack_post_message send_sms add_issue_comment reply_to_thread"),
        ("mail", "{}", "send_email sendMail gmail/send_message gmail_send_draft"),
        ("deploy", "{}", "deploy create_deployment rollback_service"),
        (
            "write",
            "{}",
            "write_file git_commit run_command memory_save create_email_draft drag_and_drop get_or_create_user",
        ),
        (
            "none",
            "{}",
            "echo read_file get_commit list_payments deploy_status get_delete_marker search_emails dropbox_list settings",
        ),
        ("delete", destroys, "git_reset"),
        ("write", destroys, "write_file browser_hover browser_drop port_forward API-post-search"),
        ("write", writes, "frobnicate"),
        ("delete", reads, "delete_user"),
        ("none", reads, "run_report release_notes"),
    ];
    for (expected, annotations, names) in cases {
        for name in names.split(' ') {
            let call = call(name, annotations);
            assert_eq!(Category::of(call.tool(), call.server()).map_or("none", Category::name), expected, "{name}");
        }
    }
}

#[test]
fn levels_decide_for_unattended_callers_only() {
    let settings =
        r#"{"levels":{"write":"auto","delete":"approve"},"agents":{"new":{"write":"notice","mail":"auto"}}}"#;
    let ladder = Autonomy::from_settings(settings).unwrap();
    for (agent, attended, tool, expected) in [
        ("a", false, "write_file", ""),
        ("a", false, "delete_file", "autonomy_approve"),
        ("a", false, "send_email", "autonomy_notice"),
        ("a", false, "read_file", ""),
        ("a", true, "delete_file", ""),
        ("new", false, "write_file", "autonomy_notice"),
        ("new", false, "send_email", ""),
        ("new", false, "delete_file", "autonomy_approve"),
    ] {
        let code = match ladder.judge_call(&call(tool, "{}").with_agent(agent).with_attended(attended)) {
            Verdict::Allow => String::new(),
            Verdict::Ask(reason) => reason.code,
            Verdict::Deny(reason) => panic!("the ladder never denies: {reason:?}"),
        };
        assert_eq!(code, expected, "{agent} {tool}");
    }
}

#[test]
fn grave_categories_cannot_be_raised_to_auto() {
    for category in ["delete", "payment", "permissions", "publish", "message"] {
        let levels = format!(r#"{{"{category}":"auto"}}"#);
        for settings in [format!(r#"{{"levels":{levels}}}"#), format!(r#"{{"agents":{{"a":{levels}}}}}"#)] {
            let reason = Autonomy::from_settings(&settings).err().unwrap();
            assert!(reason.message.starts_with(&format!("{category} cannot")), "{}", reason.message);
        }
    }
}
