//! Who sees a server that belongs to projects or clients, and under what name.

use std::sync::{Arc, Mutex};

use super::*;

/// The fixture, which says who it is in its instructions and its variables.
fn marked(mark: &str, mut keys: Value) -> Value {
    keys["env"] = json!({"MARK": mark});
    allowed(fixture(&["--instructions", &format!("This is {mark}")]), keys)
}

fn mark_of(result: &Value) -> Value {
    json_of(result)["env"]["MARK"].take()
}

fn in_folder(mews: &Mews, agent: &str, era: &str, folder: &str) -> Client {
    mews.client_as(agent, era).header("x-mews-project", &mews.path(folder).display().to_string())
}

/// `db` everywhere, in `shop`, in `shop/api` and in `blog`; and `lint` in `shop` alone.
async fn with_namesakes() -> Mews {
    let mut mews = Mews::default();
    let [shop, api, _] = ["shop", "shop/api", "blog"].map(|name| mews.folder(name));
    for folder in ["shop/web", "shopping"] {
        mews.folder(folder);
    }
    for (link, target) in [("to-shop", "shop"), ("to-blog", "blog"), ("shop/blog", "blog")] {
        std::os::unix::fs::symlink(mews.path(target), mews.path(link)).unwrap();
    }
    let servers = json!({
        "db": marked("everywhere", json!({})),
        "db-shop": marked("shop", json!({"alias": "db", "projects": [shop]})),
        "db-api": marked("api", json!({"alias": "db", "projects": [api]})),
        "db-blog": marked("blog", json!({"alias": "db", "projects": [mews.path("to-blog")]})),
        "lint": marked("lint", json!({"projects": [shop]})),
    });
    let agents = json!({
        AGENT: {"attended": true},
        "searcher": {"tool_mode": "search"},
        "careful": {"permissions": {"mcp_db-shop_process": "never"}},
    });
    mews.configure(json!({"mcp_servers": servers, "agents": agents}));
    mews.launch().await;
    mews.all_connected().await;
    mews
}

#[tokio::test]
async fn a_name_leads_to_the_server_of_the_nearest_project() {
    let mews = with_namesakes().await;
    for (folder, mark, has_lint) in [
        ("shop", "shop", true),
        ("shop/web", "shop", true),
        ("to-shop/web", "shop", true),
        ("shop/api", "api", true),
        ("blog", "blog", false),
        ("shop/blog", "blog", false),
        ("shop/../blog", "blog", false),
        ("shopping", "everywhere", false),
    ] {
        for era in ERAS {
            println!("a {era} client in {folder}");
            let client = in_folder(&mews, AGENT, era, folder).connect().await;
            assert_eq!(mark_of(&client.call("mcp_db_process", json!({})).await), mark);
            let instructions = client.server["instructions"].as_str().unwrap();
            assert!(instructions.contains(&format!("## db\n\nThis is {mark}")), "{instructions}");
            assert_eq!(instructions.matches("This is").count(), 1 + usize::from(has_lint));
            for list in ["tools", "prompts"] {
                let listed = client.result(&format!("{list}/list"), json!({})).await.to_string();
                assert!(listed.contains("mcp_db_") && !listed.contains("mcp_db-"), "{listed}");
                assert_eq!(listed.contains("mcp_lint_"), has_lint);
            }
            let mut alone = in_folder(&mews, AGENT, era, folder);
            alone.url += "/servers/db";
            assert_eq!(mark_of(&alone.connect().await.call("process", json!({})).await), mark);
        }
    }
    for era in ERAS {
        let mut window = open(&mews, era, &mews.folder("blog"), None).await;
        assert_eq!(mark_of(&window.call("mcp_db_process", json!({})).await), "blog");
        // Its first request is the call, so nothing has asked for its roots yet.
        let roots = roots_of(&[&mews.folder("shop")]);
        let rooted = mews.client_as(AGENT, era).answering(move |_| roots.clone()).connect().await;
        assert_eq!(mark_of(&rooted.call("mcp_db_process", json!({})).await), "shop");
    }
    assert_eq!(mark_of(&mews.rest_as(AGENT).call("mcp_db_process", json!({})).await), "everywhere");

    let turn = json!({"agent": AGENT, "folders": [mews.folder("blog")]});
    let turn = mews.operator().post("/api/v1/turns", turn).await.expect(201);
    assert!(!turn["tools"].to_string().contains("mcp_lint_"));
    let url = format!("{}/mcp", mews.url);
    let in_turn = Client::new(&url, MODERN).header("x-mews-bridge-secret", turn["secret"].as_str().unwrap());
    let in_turn = in_turn.header("x-mews-project", &mews.folder("shop"));
    assert_eq!(mark_of(&in_turn.call("mcp_db_process", json!({})).await), "blog");

    for (folder, outcome) in [("shop", "denied"), ("blog", "ran")] {
        let result = in_folder(&mews, "careful", MODERN, folder).call("mcp_db_process", json!({})).await;
        assert_eq!(outcome_of(&result), outcome);
    }
    for (folder, mark, has_lint) in [("shop", "shop", true), ("blog", "blog", false)] {
        let searcher = in_folder(&mews, "searcher", MODERN, folder);
        let found = searcher.call("search_tool", json!({"query": "process"})).await.to_string();
        assert!(found.contains("mcp_db_process") && found.contains("mcp_lint_") == has_lint, "{found}");
        assert_eq!(mark_of(&searcher.call("use_tool", json!({"tool_name": "mcp_db_process"})).await), mark);
    }
}

#[tokio::test]
async fn a_stranger_neither_sees_nor_reaches_nor_starts_a_server() {
    let mut mews = Mews::default();
    let (shop, blog) = (mews.folder("shop"), mews.folder("blog"));
    let script = format!(r#"touch "{}/ran-in-$(basename "$PWD")"; exec node "$0""#, mews.folder("marks"));
    let program = json!({"command": "sh", "args": ["-c", script, fixture(&[])["args"][0]]});
    let scope = json!({"projects": [shop], "clients": ["codex"]});
    let servers = json!({"own": allowed(per_window(program), scope.clone()), "plain": allowed(fixture(&[]), scope)});
    let agents = json!({"codex": {"client": "codex"}, "zed": {"client": "zed"}});
    mews.configure(json!({"mcp_servers": servers, "agents": agents}));
    mews.launch().await;
    mews.server_is("plain", "connected").await;

    for era in ERAS {
        let owner = in_folder(&mews, "codex", era, "shop").connect().await;
        let uri = owner.result("resources/list", json!({})).await["resources"][0]["uri"].take();
        let prompts = owner.result("prompts/list", json!({})).await["prompts"].take();
        let mut requests = vec![("resources/read", json!({"uri": uri}))];
        for server in ["own", "plain"] {
            let is_its = |name: &&str| name.starts_with(&format!("mcp_{server}_"));
            let prompt = prompts.as_array().unwrap().iter().filter_map(|it| it["name"].as_str()).find(is_its).unwrap();
            requests.push(("tools/call", json!({"name": format!("mcp_{server}_process")})));
            requests.push(("prompts/get", json!({"name": prompt})));
        }
        for (method, params) in &requests {
            owner.result(method, params.clone()).await;
        }
        requests.push(("tools/call", json!({"name": "process"})));

        let elsewhere = roots_of(&[&blog]);
        for stranger in [
            in_folder(&mews, "codex", era, "blog"),
            in_folder(&mews, "zed", era, "shop/web"),
            mews.client_as("codex", era),
            mews.client_as("codex", era).answering(move |_| elsewhere.clone()),
        ] {
            mews.folder("shop/web");
            for endpoint in ["", "/servers/own", "/servers/plain"] {
                let mut client = stranger.clone();
                client.url += endpoint;
                let client = client.connect().await;
                assert!(client.tool_names().await.iter().all(|name| name.starts_with("memory_")));
                for list in ["prompts", "resources"] {
                    assert_eq!(client.result(&format!("{list}/list"), json!({})).await[list], json!([]));
                }
                for (method, params) in &requests {
                    let response = client.request(method, params.clone()).await;
                    assert!(response["error"].is_object(), "{method} at {endpoint} answered {response}");
                }
            }
        }
    }
    let marks = std::fs::read_dir(mews.path("marks")).unwrap().map(|mark| mark.unwrap().file_name());
    assert_eq!(marks.collect::<Vec<_>>(), ["ran-in-shop"]);
}

#[tokio::test]
async fn a_client_whose_root_changes_hears_of_it_and_has_the_other_projects_servers() {
    let mews = with_namesakes().await;
    let roots = Arc::new(Mutex::new(roots_of(&[&mews.folder("shopping")])));
    let answer = roots.clone();
    let client = mews.client_as(AGENT, LEGACY).answering(move |_| answer.lock().unwrap().clone()).connect().await;
    assert_eq!(mark_of(&client.call("mcp_db_process", json!({})).await), "everywhere");
    let mut stream = client.listen(&[]).await;
    for (folder, has_lint) in [("shop", true), ("blog", false)] {
        *roots.lock().unwrap() = roots_of(&[&mews.folder(folder)]);
        client.notify("notifications/roots/list_changed", json!({})).await;
        while stream.next().await["method"] != "notifications/tools/list_changed" {}
        assert_eq!(mark_of(&client.call("mcp_db_process", json!({})).await), folder);
        assert_eq!(client.tool_names().await.contains(&"mcp_lint_process".into()), has_lint);
    }
}

#[tokio::test]
async fn a_client_that_leaves_a_project_hears_no_more_from_its_servers() {
    let mut mews = Mews::default();
    let servers =
        json!({"all": marked("all", json!({})), "lint": marked("lint", json!({"projects": [mews.folder("shop")]}))});
    mews.configure(json!({"mcp_servers": servers}));
    mews.launch().await;
    mews.all_connected().await;
    let roots = Arc::new(Mutex::new(roots_of(&[&mews.folder("shop")])));
    let answer = roots.clone();
    let client = mews.client_as(AGENT, LEGACY).answering(move |_| answer.lock().unwrap().clone()).connect().await;
    let listed = client.result("resources/list", json!({})).await["resources"].take();
    let common = listed[0]["uri"].as_str().unwrap();
    let own = common.replacen("://", "://via-mews.lint/", 1);
    let mut stream = client.listen(&[common, &own]).await;

    let colleague = in_folder(&mews, AGENT, MODERN, "shop");
    let mut next_update = async || {
        for server in ["lint", "all"] {
            colleague.call(&format!("mcp_{server}_update_resource"), json!({"uri": common})).await;
        }
        let mut heard = Vec::new();
        while heard.last() != Some(&json!(common)) {
            heard.extend(stream.next().await["params"].get("uri").cloned());
        }
        heard
    };
    assert_eq!(next_update().await, [&*own, common]);
    *roots.lock().unwrap() = roots_of(&[&mews.folder("blog")]);
    client.notify("notifications/roots/list_changed", json!({})).await;
    client.tool_names().await;
    assert_eq!(next_update().await, [common]);
}

#[tokio::test]
async fn a_projects_server_that_does_not_run_leaves_its_calls_to_no_other() {
    let mut mews = Mews::default();
    let of = |project: &str, mut keys: Value| {
        (keys["alias"], keys["projects"]) = (json!("db"), json!([mews.folder(project)]));
        marked(project, keys)
    };
    let servers = json!({
        "db": marked("everywhere", json!({})),
        "off": of("off", json!({"enabled": false})),
        "broken": of("broken", json!({"command": "${UNSET}"})),
    });
    mews.configure(json!({"mcp_servers": servers}));
    mews.launch().await;
    mews.server_is("db", "connected").await;
    for folder in ["off", "broken"] {
        let client = in_folder(&mews, AGENT, MODERN, folder);
        let response = client.request("tools/call", json!({"name": "mcp_db_process"})).await;
        assert_eq!(response["error"]["data"]["mews/code"], "unknown_tool");
    }
}

#[tokio::test]
async fn a_server_is_shared_and_renamed_without_a_restart_or_another_name() {
    let agents = json!({
        "codex": {"client": "codex", "permissions": {"mcp_*": "always"}},
        "zed": {"client": "zed"},
        "cursor": {"client": "cursor"},
        "plain": {},
    });
    let mews = Mews::start(json!({"agents": agents})).await;
    let server = marked("codex", json!({"name": "db-codex", "alias": "db", "clients": ["codex"]}));
    mews.operator().post("/api/v1/mcp/servers", server).await.expect(201);
    let seeing = async || {
        let mut seeing = Vec::new();
        for agent in ["codex", "zed", "cursor", "plain"] {
            let tools = mews.client_as(agent, MODERN).tool_names().await;
            seeing.extend(tools.contains(&"mcp_db_process".into()).then_some(agent));
        }
        seeing.join(" ")
    };
    let pid = async || json_of(&mews.rest_as("codex").call("mcp_db_process", json!({})).await)["pid"].take();
    let first = pid().await;
    assert_eq!(seeing().await, "codex plain");
    assert!(mews.cli(&["list"]).await.success().contains("codex, as db"));

    let refused = mews.cli(&["share", "db-codex", "zedd"]).await;
    assert!(!refused.status.success() && refused.stderr.contains("claude-code"), "{refused:?}");
    let mut stream = mews.client_as("zed", MODERN).listen(&[]).await;
    for _ in 0..2 {
        assert!(mews.cli(&["share", "db-codex", "Zed"]).await.success().contains("codex, zed, as db"));
    }
    assert_eq!(stream.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(seeing().await, "codex zed plain");
    // Naming one client takes a shared server from no other.
    for command in [&["share", "db-codex"][..], &["share", "db-codex", "zed"]] {
        mews.cli(command).await.success();
        assert_eq!(seeing().await, "codex zed cursor plain");
    }
    assert_eq!(pid().await, first);

    mews.operator().put("/api/v1/mcp/servers/db-codex", json!({"name": "orders"})).await.expect(200);
    assert_eq!(seeing().await, "codex zed cursor plain");
    mews.operator().put("/api/v1/mcp/servers/orders", json!({"permission": "never"})).await.expect(200);
    assert_eq!(seeing().await, "");
    assert_eq!(mews.client_as("codex", MODERN).result("prompts/list", json!({})).await["prompts"], json!([]));
}

#[tokio::test]
async fn check_names_a_faulty_scope() {
    let mews = Mews::default();
    for (keys, problem) in [
        (json!({"alias": "my db"}), "`alias`: a name is"),
        (json!({"clients": [""]}), "`clients`: a name is"),
        (json!({"projects": ["/code/shop/../blog"]}), "without `..`"),
        (json!({"projects": [mews.folder("home/.claude/projects/shop/memory")], "cwd": "${project}"}), "protected"),
        (json!({"projects": [""]}), "a path is empty"),
        (json!({"projects": ["${project}"]}), "works only in"),
    ] {
        mews.configure(json!({"mcp_servers": {"db": marked("db", keys)}}));
        let checked = mews.cli(&["check"]).await;
        assert!(
            !checked.status.success() && (checked.stdout.clone() + &checked.stderr).contains(problem),
            "{checked:?}"
        );
    }
}
