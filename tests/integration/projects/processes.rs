//! An imported program runs as its client ran it: once for each window, in its folder and with its roots.

use std::time::Duration;

use super::*;

async fn process_of(window: &mut Window) -> (u64, String) {
    let process = json_of(&window.call("mcp_p_process", json!({})).await);
    (process["pid"].as_u64().unwrap(), process["cwd"].as_str().unwrap().to_owned())
}

async fn started(servers: Value) -> Mews {
    let mut mews = Mews::default();
    mews.configure(json!({"mcp_servers": servers}));
    mews.launch().await;
    mews
}

#[tokio::test]
async fn each_window_has_a_process_for_as_long_as_it_is_open() {
    let mut server = per_window(fixture(&[]));
    server["idle_stop"] = json!("1s");
    let mews = started(json!({"p": server})).await;
    let shop = mews.folder("shop");
    let mut windows = Vec::new();
    for era in [LEGACY, LEGACY, MODERN, MODERN] {
        let mut window = open(&mews, era, &shop, None).await;
        let (pid, folder) = process_of(&mut window).await;
        assert_eq!(folder, shop);
        assert!(windows.iter().all(|(_, other)| *other != pid), "{era}");
        windows.push((window, pid));
    }

    // A client that holds no stream gives no sign of life, so its process shows that the others have been idle too.
    let silent = mews.client_as(AGENT, LEGACY).header("x-mews-project", &shop).connect().await;
    let idle = json_of(&silent.call("mcp_p_process", json!({})).await)["pid"].as_u64().unwrap();
    until("the silent client's process to stop", async || !is_running(idle).await).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    for (window, pid) in &mut windows {
        assert_eq!(process_of(window).await.0, *pid);
    }
}

#[tokio::test]
async fn a_process_stops_when_its_window_is_closed_or_killed() {
    let mews = started(json!({"p": per_window(fixture(&[]))})).await;
    let shop = mews.folder("shop");
    let (mut staying, mut ended) = (Vec::new(), Vec::new());
    for era in ERAS {
        for ending in ["stays", "closes", "is killed"] {
            let mut window = open(&mews, era, &shop, None).await;
            let (pid, _) = process_of(&mut window).await;
            ended.extend((ending != "stays").then_some(pid));
            match ending {
                "stays" => staying.push((window, pid)),
                "closes" => window.close().await,
                _ => drop(window),
            }
        }
    }
    for pid in ended {
        until("the window's process to stop", async || !is_running(pid).await).await;
    }
    for (window, pid) in &mut staying {
        assert_eq!(process_of(window).await.0, *pid);
    }
}

#[tokio::test]
async fn the_process_that_was_listed_makes_way_for_the_first_window() {
    let mews = Mews::default();
    let script = format!(r#"echo $$ >>"{}/pids"; exec node "$0""#, mews.folder("marks"));
    let server = json!({"command": "sh", "args": ["-c", script, fixture(&[])["args"][0]], "isolation": "session"});
    let running = Mews::start(json!({"mcp_servers": {"p": allowed(server, json!({}))}})).await;
    let listed = std::fs::read_to_string(mews.path("marks/pids")).unwrap().lines().last().unwrap().parse().unwrap();
    assert!(is_running(listed).await);
    let mut window = open(&running, LEGACY, "/", None).await;
    assert_ne!(process_of(&mut window).await.0, listed);
    until("the listed process to stop", async || !is_running(listed).await).await;
}

#[tokio::test]
async fn a_start_may_be_given_a_timeout_of_its_own() {
    let mews = started(json!({"mute": {"command": "sleep", "args": ["600"], "timeouts": {"start": "1s"}}})).await;
    mews.logged("did not finish its handshake within 1s").await;
}

#[tokio::test]
async fn a_client_in_the_home_folder_or_the_root_reaches_its_servers() {
    let mews = started(json!({"p": per_window(fixture(&[]))})).await;
    mews.write("home/.claude/projects/shop/memory/MEMORY.md", "protected");
    for folder in [&mews.folder("home"), "/"] {
        for era in ERAS {
            let mut window = open(&mews, era, folder, Some(&[folder])).await;
            assert!(window.tool_names().await.contains(&"mcp_p_process".into()), "{era} in {folder}");
            assert_eq!(process_of(&mut window).await.1, folder);
        }
    }
}

#[tokio::test]
async fn the_filesystem_server_follows_each_windows_roots() {
    let mut mews = Mews::default();
    let [code, blog, shop, docs] = ["code", "code/blog", "code/shop", "docs"].map(|name| mews.folder(name));
    mews.configure(json!({"mcp_servers": {"files": per_window(npm_server("server-filesystem", &[&code]))}}));
    mews.launch().await;
    let folders = |result: Value| text_of(&result).lines().skip(1).map(String::from).collect::<Vec<_>>();
    let tool = "mcp_files_list_allowed_directories";
    for era in ERAS {
        // The first call comes at once, with no list before it.
        let mut window = open(&mews, era, &blog, Some(&[&blog, &docs])).await;
        assert_eq!(folders(window.call(tool, json!({})).await), [&*blog, &docs], "{era}");
        let mut rootless = open(&mews, era, &blog, None).await;
        assert_eq!(folders(rootless.call(tool, json!({})).await), [&*code], "{era}");

        window.set_roots(roots_of(&[&shop]));
        if era == LEGACY {
            window.notify("notifications/roots/list_changed");
        }
        assert_eq!(folders(window.call(tool, json!({})).await), [&*shop], "{era}");

        // Over HTTP, with no stream on which it could be asked.
        let roots = roots_of(&[&shop, &docs]);
        let client = mews.client_as(AGENT, era).answering(move |_| roots.clone()).connect().await;
        // A modern one names no window, so it shares a process with those of its agent and folder.
        let expected = if era == LEGACY { vec![&*shop, &docs] } else { vec![&*shop] };
        assert_eq!(folders(client.call(tool, json!({})).await), expected, "{era}");
    }

    // After a restart it is the turn's client, and no longer its opening, that starts the process.
    let turn = mews.operator().post("/api/v1/turns", json!({"agent": AGENT, "folders": [blog]})).await.expect(201);
    mews.restart().await;
    let (roots, secret) = (roots_of(&[&docs]), turn["secret"].as_str().unwrap());
    let in_turn = Client::new(&format!("{}/mcp", mews.url), LEGACY).header("x-mews-bridge-secret", secret);
    let in_turn = in_turn.answering(move |_| roots.clone()).connect().await;
    assert_eq!(folders(in_turn.call(tool, json!({})).await), [&*blog]);
}

#[tokio::test]
async fn an_operator_sees_and_tries_the_tools_before_any_window_opens() {
    let mut mews = Mews::default();
    let shop = mews.folder("my shop");
    let of_shop = allowed(per_window(fixture(&[])), json!({"projects": [mews.path("gone"), shop], "alias": "db"}));
    let missing = per_window(json!({"command": "no-such-program"}));
    mews.configure(json!({"mcp_servers": {"p": per_window(fixture(&[])), "db-shop": of_shop, "missing": missing}}));
    mews.launch().await;
    assert_eq!(mews.server_is("missing", "error").await["errorCode"], "command_not_found");
    for name in ["p", "db-shop"] {
        assert_ne!(mews.server_is(name, "idle").await["toolCount"], 0);
        assert!(mews.cli(&["test", name]).await.success().contains("works"));

        let route = format!("/api/v1/agents/{AGENT}/call");
        let call = json!({"name": format!("mcp_{name}_process")});
        let in_shop = format!("{route}?folder={}", shop.replace(' ', "%20"));
        assert_eq!(json_of(&mews.operator().post(&in_shop, call.clone()).await.expect(200))["cwd"], shop);
        mews.operator().post(&route, call).await.expect(404);
    }
}
