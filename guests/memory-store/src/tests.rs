//! Each case has a look-alike. In the tables `@H` is the home folder and `@R` the folder around it.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::*;
use mews_sdk::Tool;

struct Machine {
    root: String,
    policy: MemoryStore,
    _folder: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().to_str().unwrap().to_owned();
        let folders = "home/.claude/plugins home/.claude/projects home/project/.claude home/vault/.obsidian home/vault/public \
            home/dotfiles/gemini home/.codex data/workspaces opt/node_modules/mcpvault opt/mcp-obsidian/dist";
        folders.split(' ').for_each(|folder| fs::create_dir_all(format!("{root}/{folder}")).unwrap());
        for file in ["home/.claude.json", "opt/node_modules/mcpvault/cli.js", "opt/mcp-obsidian/dist/index.js"] {
            fs::write(format!("{root}/{file}"), "").unwrap();
        }
        for (link, target) in [
            ("home/project/link", "home/.claude"),
            ("home/project/plugins", "home/.claude/plugins"),
            ("home/project/dangling", "home/.claude/new.md"),
            ("home/.claude/plugins/out", "home/.claude/projects"),
            ("home/.codex/worktrees", "home/.claude/projects"),
            ("home/.gemini", "home/dotfiles/gemini"),
            ("data/workspaces/up", "data"),
            ("opt/notes-server", "opt/node_modules/mcpvault/cli.js"),
        ] {
            symlink(format!("{root}/{target}"), format!("{root}/{link}")).unwrap();
        }
        host::set_places(host::Places {
            home: Some(format!("{root}/home")),
            data_folder: format!("{root}/data"),
            foreign_memory_paths: vec!["~/notes/".into()],
            allowed_paths: vec!["~/vault/public".into()],
            memory_store_packages: vec!["@acme/Brain_Server".into()],
        });
        Self { root, policy: MemoryStore::from_settings("{}").unwrap(), _folder: folder }
    }

    fn fill(&self, text: &str) -> String {
        text.replace("@H", "@R/home").replace("@R", &self.root)
    }

    /// Words are separated by spaces, and `␣` is a space inside one.
    fn server(&self, line: &str) -> Server<'static> {
        let words: Vec<_> = line.split(' ').map(|word| self.fill(word).replace('␣', " ")).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        Server::default().with_name("basic-memory").with_command(words[0]).with_args(&words[1..])
    }

    fn blocks(&self, server: &Server) -> bool {
        self.policy.admit_server(server).inspect_err(|reason| assert_eq!(reason.code, "memory_store_blocked")).is_err()
    }

    fn judge(&self, server: &Server, tool: &str, arguments: &Value) -> &'static str {
        let call = Call::default().with_server(server.clone()).with_tool(Tool::default().with_name(tool));
        match self.policy.judge_call(&call.with_arguments(&self.fill(&arguments.to_string()))) {
            Verdict::Allow => "allow",
            Verdict::Ask(_) => "ask",
            Verdict::Deny(_) => "deny",
        }
    }
}

#[test]
fn launches() {
    let machine = Machine::new();
    let cases = [
        ("npx -y @modelcontextprotocol/server-memory", "npx -y @modelcontextprotocol/server-memory-stats"),
        ("npx @ModelContextProtocol/Server-Memory@0.6.2", "npx @acme/server-memory@0.6.2"),
        ("npx --package=@bitbonsai/mcpvault@latest serve", "npx --package=@bitbonsai/mcpvaults serve"),
        ("pnpm dlx obsidian-mcp-server", "pnpm dlx obsidian-mcp-server-docs"),
        ("bunx @mem0/mcp-server", "bunx @acme/mcp-server"),
        ("npx @acme/brain-server@2", "npx brain-server"),
        ("deno run -A npm:mcpvault@1", "deno run -A npm:vault@1"),
        ("npx github:someone/mcp-obsidian#main", "npx github:mcp-obsidian/other"),
        ("uvx Basic_Memory mcp", "uvx basic-memory-profiler"),
        ("uvx basic-memory[all]==0.1 mcp", "uvx other[basic-memory]"),
        ("uvx --from mcp-server-qdrant>=1 serve", "uvx --from qdrant-admin serve"),
        (
            "uvx --from git+https://github.com/a/basic-memory.git@main bm",
            "uvx --from git+https://github.com/a/basic.git b",
        ),
        ("npx https://github.com/a/mcpvault", "npx repo-reader https://github.com/a/mcpvault"),
        ("python -u /src/basic_memory/cli/main.py", "python -u /src/basic_memory_docs/cli/main.py"),
        ("uvx mem0-mcp-server", "uvx mem0-analytics"),
        ("uvx openmemory-mcp", "uvx openmemory-benchmark"),
        ("uvx qdrant-mcp-server", "uvx qdrant-client"),
        ("uvx mcp-server-obsidian", "uvx mcp-server-git"),
        ("uvx mseep-basic-memory", "uvx mseep-mcp-server-git"),
        ("uv tool run mem0-mcp", "uv tool run my-mem0-mcp"),
        ("uv --directory /src/mem0-mcp run main.py", "uv --directory /src/weather run main.py"),
        ("pipx run --spec ./basic_memory-0.1-py3-none-any.whl bm", "pipx run --spec ./basic_memory_x-0.1.whl x"),
        ("python3.12 -m basic_memory.cli.main", "python3.12 -m profiler.basic_memory"),
        ("python -mmcp_server_qdrant", "python -mmcp_server_git"),
        ("python -c from␣mcp_obsidian␣import␣main;main()", "python -c from␣weather␣import␣main;main()"),
        ("/usr/local/bin/mcp-server-memory", "/usr/local/bin/mcp-server-memory-usage"),
        (r"C:\tools\OpenMemory.exe", r"C:\openmemory\other.exe"),
        ("@R/opt/notes-server", "@R/opt/other-server"),
        (
            "node /a/node_modules/@modelcontextprotocol/server-memory/dist/index.js",
            "node /a/node_modules/@a/mcpvault-x/i.js",
        ),
        ("node /src/mcp-obsidian/dist/index.js", "npx -y @modelcontextprotocol/server-filesystem /src/mcp-obsidian"),
        ("docker run -i --rm mcp/memory", "docker run -i --rm --memory 1g mcp/time"),
        ("podman run ghcr.io/a/basic-memory:latest", "podman run --name basic-memory ghcr.io/a/b:latest"),
        ("docker run localhost:5000/mcp/obsidian@sha256:00", "docker run -v /src/basic-memory:/src mcp/git"),
        ("sh -c cd␣/tmp␣&&␣exec␣npx␣'mcp-obsidian'", "sh -c exec␣npx␣other␣#␣mcp-obsidian"),
        ("bash -lc cd␣@R/opt/mcp-obsidian;node␣dist/index.js", "bash -lc cd␣@R/opt/mcp-obsidian;npx␣mcp-server-git"),
        ("cmd /c npx -y mcpvault", "cmd /c npx -y vault"),
        ("cmd.exe /C npx␣mcpvault", "npx mcp-remote https://example.com/openmemory"),
        ("env A=1 /opt/mem0-mcp", "env A=mem0-mcp /opt/other"),
        ("npx␣-y␣mcpvault", "/opt/my␣tools/server"),
        ("npx supergateway --stdio npx␣-y␣mcpvault", "npx supergateway --stdio npx␣-y␣other"),
        ("@H/.claude/local/server", "@H/.claude/plugins/a/server"),
        ("fs ~/.claude", "fs ~"),
        ("fs --root=$HOME/.codex", "fs --root=$HOME/.codex-tools"),
        ("fs file://@H/%2Ecursor", "fs https://example.com/ai-memory"),
        ("fs --dirs /tmp,~/.kimi", "fs --url=https://example.com/ai-memory/x"),
        ("docker run -v ~/.grok:/data fs", "docker run -v ~/project:/data fs"),
        ("docker run --mount type=bind,src=@H/vault,dst=/v fs", "docker run --mount type=bind,src=@H,dst=/v fs"),
        ("db sqlite:///@R/data/mews.db", "db sqlite:///@R/other.db"),
        ("sh -c DIR=~/notes␣fs", "sh -c PATH=~/.claude/local:$PATH␣fs"),
    ];
    let wrong = |(blocked, admitted)| [(blocked, true), (admitted, false)];
    let wrong =
        cases.into_iter().flat_map(wrong).filter(|&(line, blocked)| machine.blocks(&machine.server(line)) != blocked);
    assert_eq!(wrong.collect::<Vec<_>>(), []);
    assert!(!machine.blocks(&machine.server("@R/data/catalog/time.wasm").with_transport("wasm")));
    assert!(machine.blocks(&Server::default().with_catalog_memory_store(true)));
}

#[test]
fn places_in_every_field_and_in_calls() {
    let machine = Machine::new();
    let cases = [
        ("~/.claude/CLAUDE.md", "~/project/.claude/settings.json"),
        ("@H/.claude.json", "@H/.claude.jsonl"),
        ("${HOME}/.CODEIUM", "$HOMEPAGE/.codeium"),
        ("/home/other/.cursor/mcp.json", "/home/other/app/.cursor/mcp.json"),
        ("~other/.grok", "/Users/.grok"),
        ("~/.config/opencode", "~/.config/other"),
        ("~/.opencode", "~/project/.opencode"),
        ("~/.opencode/agent/a.md", "~/.opencode/bin/opencode"),
        ("~/project/.mcp.json.mews-backup", "~/project/.mcp.json"),
        ("~/.claude/plugins/a.json.MEWS-Backup", "~/project/mews-backup.md"),
        ("~/.local/share/opencode/x", "~/.local/share"),
        ("~/.local/state/opencode", "~/src/opencode"),
        ("/srv/ai-memory/a", "/srv/ai-memory-bench/a"),
        ("~/vault/new/deep.md", "~/vault/public/a.md"),
        ("~/notes/a", "~/notes-old/a"),
        ("@R/data/cli-homes", "@R/data/workspaces/a"),
        ("@R/data", "@R/data/browser/downloads"),
        ("@R/data/mcp-servers/../key", "@R/data/mcp-servers/a"),
        ("~/project/..//./.claude", "~/.claude/../project"),
        ("~/project/link/new", "~/project/plugins/a"),
        ("~/project/dangling", "~/project/missing"),
        ("~/project/plugins/../projects", "~/project/missing/../projects"),
        ("~/.claude/plugins/out/a", "~/.claude/plugins/a"),
        ("~/.codex/worktrees/a", "~/worktrees/a"),
        ("@R/data/workspaces/up/key", "@R/data/workspaces/up/browser"),
        ("~/dotfiles/gemini/GEMINI.md", "~/dotfiles/vim"),
        ("file://@H/%2eclaude/a", "@H/%2eclaude/a"),
    ];
    let plain = || machine.server("fs");
    for (path, blocked) in cases.into_iter().flat_map(|(blocked, open)| [(blocked, true), (open, false)]) {
        let path = &machine.fill(path);
        let servers = [
            plain().with_args(&[path]),
            plain().with_cwd(path),
            plain().with_env(&[("DIR", path)]),
            plain().with_granted_folders(&[path]),
        ];
        assert_eq!(servers.map(|server| machine.blocks(&server)), [blocked; 4], "{path}");
        assert_eq!(machine.judge(&plain(), "read_file", &json!({"path": path})) == "deny", blocked, "{path}");
    }
}

#[test]
fn a_refusal_names_the_variable_and_not_its_value() {
    let machine = Machine::new();
    let reason = machine.policy.admit_server(&machine.server("fs").with_env(&[("DB", "~/notes/hunter2")])).unwrap_err();
    assert!(reason.message.contains("env.DB") && !format!("{reason:?}").contains("hunter2"), "{reason:?}");
}

#[test]
fn calls() {
    let machine = Machine::new();
    let home = &machine.server("npx -y @modelcontextprotocol/server-filesystem ~").with_cwd("/");
    let project = &machine.server("npx -y @modelcontextprotocol/server-filesystem ~/project").with_cwd("~");
    let in_home = &machine.server("server").with_cwd("~");
    let remote = &Server::default().with_transport("http");
    let cases = [
        (home, "read_text_file", json!({"path": ".claude/new.md"}), "deny"),
        (project, "read_text_file", json!({"path": ".claude/new.md"}), "allow"),
        (project, "read_text_file", json!({"path": "../.claude/new.md"}), "deny"),
        (project, "read_text_file", json!({"path": ".claude.json"}), "deny"),
        (in_home, "read", json!({"filePath": "notes/a"}), "deny"),
        (remote, "get_file_contents", json!({"path": ".claude/a"}), "allow"),
        (home, "read_multiple_files", json!({"paths": ["a", "~/.codex/auth.json"]}), "deny"),
        (home, "read_multiple_files", json!({"paths": ["~/vault2/a", "~/vaul", "~/vault"]}), "deny"),
        (home, "batch", json!({"steps": [{"with": {"output_file": "~/notes/a"}}]}), "deny"),
        (home, "write_file", json!({"path": "a.md", "content": "~/.claude/CLAUDE.md"}), "allow"),
        (
            home,
            "edit_file",
            json!({"path": "a.md", "edits": [{"oldText": "~/.claude", "newText": "~/notes"}]}),
            "allow",
        ),
        (home, "move_file", json!({"source": "a", "destination": "~/vault/a"}), "deny"),
        (home, "move_file", json!({"source": "~/.config", "destination": "/tmp/c"}), "ask"),
        (home, "move_file", json!({"source": "/tmp/a", "destination": "~"}), "allow"),
        (home, "move_file", json!({"source": "~", "destination": "~/notes"}), "deny"),
        (home, "search_files", json!({"path": ".", "pattern": "*.md"}), "ask"),
        (project, "search_files", json!({"path": ".", "pattern": "*.md", "excludePatterns": ["~/.claude"]}), "allow"),
        (home, "directory_tree", json!({"path": "/"}), "ask"),
        (home, "deleteDirectory", json!({"dir": "~/dotfiles"}), "ask"),
        (home, "list_directory", json!({"path": "~"}), "allow"),
        (home, "list_directory", json!({"path": "~", "recursive": true}), "ask"),
        (home, "read", json!({"path": "~/.cl*/CLAUDE.md"}), "ask"),
        (home, "read", json!({"path": "~/**/*.md"}), "ask"),
        (home, "read", json!({"path": "~/*.md"}), "allow"),
        (in_home, "git_add", json!({"files": [".claude/a"], "repo_path": "@H"}), "deny"),
        (in_home, "git_add", json!({"files": [".claude/a"], "repo_path": "project"}), "allow"),
        (in_home, "git_log", json!({"repo_path": "~/vault"}), "deny"),
        (in_home, "git_commit", json!({"repo_path": "~/project", "message": "~/.claude"}), "allow"),
        (remote, "browser_navigate", json!({"url": "file://@H/.claude.json"}), "deny"),
        (remote, "browser_navigate", json!({"url": "https://example.com/ai-memory/"}), "allow"),
        (remote, "run", json!({"command": "cat \"$HOME/.claude.json\" | head"}), "deny"),
        (remote, "run", json!({"command": "cd ~ && cd .config && ls ./opencode"}), "deny"),
        (remote, "run", json!({"command": "cat opencode.json.mews-backup"}), "deny"),
        (project, "read_text_file", json!({"path": "opencode.json.mews-backup"}), "deny"),
        (remote, "run", json!({"command": "echo a >> ~/notes/a"}), "deny"),
        (remote, "run", json!({"command": "echo ~/.claude; git commit -m '~/notes/ moved'; ls ~"}), "allow"),
        (remote, "run", json!({"command": "grep", "args": ["-rn", "x", "~"]}), "ask"),
        (remote, "run", json!({"command": "cp /tmp/a ~"}), "allow"),
    ];
    for (server, tool, arguments, expected) in cases {
        assert_eq!(machine.judge(server, tool, &arguments), expected, "{tool} {arguments}");
    }
}

#[test]
fn a_place_that_becomes_a_link_is_followed() {
    let machine = Machine::new();
    let judge = || machine.judge(&Server::default(), "read", &json!({"path": "~/project/a"}));
    host::set_now(0);
    assert_eq!(judge(), "allow");
    symlink(machine.fill("@H/project"), machine.fill("@H/.grok")).unwrap();
    host::set_now(1000);
    assert_eq!(judge(), "deny");
}
