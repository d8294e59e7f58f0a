//! Progress, logs, cancellation, list changes and resource updates.

use super::*;

#[tokio::test]
async fn progress_and_logs_come_as_the_client_asked_for_them() {
    let farm = Farm::start(&[]).await;
    for (era, server, _) in pairings() {
        let client = farm.mews.client(era).await;
        for token in [json!("mine"), json!(7), Value::Null] {
            let mut params = call_of(server, "progress", json!({ "steps": 2 }));
            let mut expected = Vec::new();
            if !token.is_null() {
                params["_meta"] = json!({ "progressToken": token });
                expected.extend(
                    [1, 2].map(|step| json!({ "params": { "progressToken": token, "progress": step, "total": 2 } })),
                );
            }
            client.result("tools/call", params).await;
            assert_like(&json!(client.notifications()), json!(expected));
        }

        for (wanted, level, arrives) in [("debug", "info", true), ("error", "info", false), ("error", "alert", true)] {
            let mut params = call_of(server, "log", json!({ "level": level }));
            if era == MODERN {
                params["_meta"] = json!({ "io.modelcontextprotocol/logLevel": wanted });
            } else {
                client.result("logging/setLevel", json!({ "level": wanted })).await;
            }
            client.result("tools/call", params).await;
            let message = json!({ "method": "notifications/message", "params": { "level": level, "data": "logged" } });
            assert_like(&json!(client.notifications()), json!(Vec::from_iter(arrives.then_some(message))));
        }
        if era == MODERN {
            call(&client, server, "log", json!({ "level": "alert" })).await;
            assert_eq!(client.notifications(), [] as [Value; 0]);
        }
    }
}

#[tokio::test]
async fn a_cancellation_ends_its_own_call_and_no_other_with_that_id() {
    let farm = Farm::start(&[]).await;
    for (era, server, _) in pairings() {
        let (client, bystander) = (farm.mews.client(era).await, farm.mews.client(era).await);
        let gate = format!("{era}-{server}");
        let (cancelled, request) = waiting_call(&client, server, &farm.mews.path("never")).await;
        let (going_on, same_id) = waiting_call(&bystander, server, &farm.mews.path(&gate)).await;
        assert_eq!(request["id"], same_id["id"]);
        let before = counted(&client, server, "cancelled").await;
        if era == LEGACY {
            client.notify("notifications/cancelled", json!({ "requestId": request["id"] })).await;
        }
        drop(cancelled);
        until("the cancellation", async || counted(&client, server, "cancelled").await == before + 1).await;
        farm.mews.write(&gate, "");
        assert_eq!(text_of(&response_of(going_on).await["result"]), "done");
    }
}

#[tokio::test]
async fn list_changes_and_resource_updates_reach_those_who_listen() {
    let farm = Farm::start(&[]).await;
    for (era, server, _) in pairings() {
        let client = farm.mews.client(era).await;
        let uri = call(&client, server, "widget", json!({})).await["content"][0]["uri"].take();
        let mut stream = client.listen(&[uri.as_str().unwrap()]).await;
        let name = format!("new-{server}-{era}");
        for list in ["tools", "prompts", "resources"] {
            call(&client, server, "change_list", json!({ "list": list, "name": name })).await;
            let change = stream.next_of(&format!("notifications/{list}/list_changed")).await;
            assert_eq!(change["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"].is_number(), era == MODERN);
            let listed = client.result(&format!("{list}/list"), json!({})).await;
            assert_like(&listed[list], json!({ "$contains": { "name": { "$contains": name } } }));
        }
        let update = json!({ "uri": "ui://fixture/widget.html" });
        let other = if server == "old-pipe" { "new-pipe" } else { "old-pipe" };
        call(&client, other, "update_resource", update.clone()).await;
        call(&client, server, "update_resource", update).await;
        assert_eq!(stream.next_of("notifications/resources/updated").await["params"]["uri"], uri);
    }
}

#[tokio::test]
async fn a_refused_subscription_brings_the_error_of_the_server() {
    let mews = Mews::start(json!({ "mcp_servers": { "s": fixture(&[]) } })).await;
    let refusal = mews.client(LEGACY).await.request("resources/subscribe", json!({ "uri": "test://none" })).await;
    assert_eq!(
        refusal["error"],
        json!({ "code": -32002, "message": "Resource not found", "data": { "uri": "test://none" } })
    );

    let client = mews.client(MODERN).await;
    let filter = json!({ "notifications": { "resourceSubscriptions": ["test://none", "test://static-text"] } });
    let acknowledged = client.send(&client.envelope("subscriptions/listen", filter)).await.next().await;
    assert_eq!(acknowledged["params"]["notifications"], json!({ "resourceSubscriptions": ["test://static-text"] }));
}
