use mews_config::{Permission, ToolName, ToolPattern};

use crate::parse;

#[test]
fn a_pattern_matches_server_and_tool_separately() {
    let tool = |id, server, tool| ToolName { id, server: Some(server), tool };
    let read = tool("mcp_files_read_file", "files", "read_file");
    let admin = tool("mcp_files_admin_wipe", "files_admin", "wipe");
    let collided = tool("mcp_files_admin_wipe_1a2b3c", "files", "admin_wipe");
    let long = tool("mcp_files_list_1a2b3c", "files", "list_every_folder_and_file_below_this_one_with_sizes");
    let dotted = tool("mcp_db_rows_drop_1a2b3c", "db", "rows.drop");
    let own_name = tool("delegate", "platform", "delegate");
    let impostor = tool("mcp_files_read", "other", "mcp_files_read");
    let built_in = ToolName { id: "memory_save", server: None, tool: "memory_save" };
    for (pattern, name, expected) in [
        ("mcp_files_read_file", read, true),
        ("mcp_files_read", read, false),
        ("mcp_files_*", read, true),
        ("mcp_files_*", admin, false),
        ("mcp_files_a*", admin, false),
        ("mcp_files_admin_*", admin, true),
        ("mcp_files*", admin, true),
        ("mcp_*", admin, true),
        ("*", admin, true),
        ("mcp_*_read_*", read, true),
        ("mcp_*_file", read, false),
        ("mcp_*wipe*", admin, true),
        ("read_file", read, false),
        ("mcp_files_admin_wipe", collided, false),
        ("mcp_files_admin_wipe_1a2b3c", collided, true),
        ("mcp_files_*_with_sizes", long, true),
        ("*_with_sizes", long, true),
        ("mcp_files_list_every_folder_and_file_below_this_one_with_sizes", long, true),
        ("mcp_db_rows.drop", dotted, true),
        ("mcp_db_rows_*", dotted, true),
        ("delegate", own_name, true),
        ("dele*", own_name, true),
        ("mcp_platform_*", own_name, true),
        ("mcp_platform_delegate", own_name, true),
        ("mcp_files_*", impostor, false),
        ("memory_*", built_in, true),
        ("memory_save*save", built_in, false),
        ("m*y*s*e", built_in, true),
        ("mcp_*", built_in, false),
    ] {
        assert_eq!(ToolPattern::new(pattern).matches(name), expected, "{pattern} on {name:?}");
    }
}

#[test]
fn a_named_tool_wins_and_then_the_strictest_pattern() {
    let config =
        parse("agents: {a: {tools: [git_*], permissions: {git_log: always, git_*: ask, '*_push': never}}, b: }");
    let tool = |id| ToolName { id, server: None, tool: id };
    let agent = &config.agents["a"];
    let permissions = ["git_log", "git_diff", "git_push", "grep"].map(|id| agent.permission_for(tool(id)));
    assert_eq!(permissions, [Some(Permission::Always), Some(Permission::Ask), Some(Permission::Never), None]);
    assert!(agent.may_use(tool("git_log")) && !agent.may_use(tool("grep")) && config.agents["b"].may_use(tool("grep")));
}
