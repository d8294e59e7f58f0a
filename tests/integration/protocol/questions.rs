//! Elicitation, sampling and roots: who is asked, and what the server is told.

use super::*;

fn answer(question: &Value) -> Value {
    match question["method"].as_str().unwrap() {
        "elicitation/create" => json!({ "action": "accept", "content": { "name": question["params"]["message"] } }),
        _ => json!({ "role": "assistant", "model": "m", "content": question["params"]["messages"][0]["content"] }),
    }
}

#[tokio::test]
async fn each_kind_of_question_is_answered_by_the_caller() {
    let farm = Farm::start(&[]).await;
    let (project, protected) = (farm.mews.folder("home/project"), farm.mews.folder("home/.claude"));
    for (era, server, _) in pairings() {
        let roots = json!({ "roots": [file_uri(&protected), file_uri(&project)] });
        let answerer =
            move |question: &Value| if question["method"] == "roots/list" { roots.clone() } else { answer(question) };
        let client = farm.mews.client_as(AGENT, era).answering(answerer).connect().await;
        let ask = async |tool, arguments| call(&client, server, tool, arguments).await;
        assert_eq!(json_of(&ask("elicit", json!({ "message": "Ada" })).await)["content"]["name"], "Ada");
        assert_eq!(json_of(&ask("sample", json!({ "prompt": "Hi" })).await)["content"]["text"], "Hi");
        assert_eq!(json_of(&ask("roots", json!({})).await), json!({ "roots": [file_uri(&project)] }));

        let form = |message| json!({ "method": "elicitation/create", "params": { "message": message } });
        let both = json_of(&ask("ask", json!({ "requests": { "a": form("A"), "b": form("B") } })).await);
        assert_like(&both, json!({ "a": { "content": { "name": "A" } }, "b": { "content": { "name": "B" } } }));
        let prompt = client
            .result("prompts/get", json!({ "name": format!("mcp_{server}_test_input_required_result_prompt") }))
            .await;
        assert_like(&prompt["messages"], json!([{ "content": { "text": { "$contains": "About what?" } } }]));

        let refused = farm.mews.client(era).await.request("tools/call", call_of(server, "sample", json!({}))).await;
        let lacking = json!({ "code": -32021, "data": { "requiredCapabilities": { "sampling": {} } } });
        assert_like(&refused["error"], if era == MODERN { lacking } else { json!({}) });
    }
}

#[tokio::test]
async fn a_question_never_goes_to_another_caller_of_the_same_server() {
    let farm = Farm::start(&[]).await;
    for (era, server, revision) in pairings() {
        let gate = format!("{era}-{server}");
        let bystander = farm.mews.client_as("other", era).answering(answer).connect().await;
        let (mut waiting, _) = waiting_call(&bystander, server, &farm.mews.path(&gate)).await;
        let client = farm.mews.client_as(AGENT, era).answering(answer).connect().await;
        let response = client.request("tools/call", call_of(server, "elicit", json!({}))).await;
        let expected = match server.ends_with("pipe") && revision != MODERN {
            true => json!({ "error": { "message": { "$contains": "several clients" } } }),
            false => json!({ "result": { "content": [{ "text": { "$contains": "accept" } }] } }),
        };
        assert_like(&response, expected);
        farm.mews.write(&gate, "");
        assert_eq!(text_of(&waiting.next().await["result"]), "done");
    }
}

#[tokio::test]
async fn overlapping_calls_without_a_session_get_their_questions_from_a_shared_process() {
    let mews = Mews::start(json!({ "mcp_servers": { "s": fixture(&[]) } })).await;
    let elicit =
        async |client: &Client, message| json_of(&call(client, "s", "elicit", json!({ "message": message })).await);

    // Over plain HTTP the two calls may be of two clients, so the question waits until one call is left.
    let client = mews.client_as(AGENT, MODERN).answering(answer).connect().await;
    let (mut waiting, _) = waiting_call(&client, "s", &mews.path("gate")).await;
    let release = async {
        until("the question", async || counted(&client, "s", "tool:elicit").await == 1).await;
        mews.write("gate", "");
    };
    assert_eq!(tokio::join!(elicit(&client, "held"), release).0["content"]["name"], "held");
    assert_eq!(text_of(&waiting.next().await["result"]), "done");

    // `mews stdio` says that they are of one.
    let client = client.header("x-mews-helper", "4711");
    let (one, two) = tokio::join!(elicit(&client, "one"), elicit(&client, "two"));
    assert_eq!([&one["content"]["name"], &two["content"]["name"]], ["one", "two"]);
}

#[tokio::test]
async fn request_state_serves_once_and_only_its_own_caller_and_call() {
    let mews = Mews::start(json!({ "mcp_servers": { "s": fixture(&[]) }, "agents": { "a": {}, "b": {} } })).await;
    let connect = async |agent| mews.client_as(agent, MODERN).answering(answer).connect().await;
    let (owner, other) = (connect("a").await, connect("b").await);
    let mut retry = call_of("s", "elicit", json!({}));
    let asked = owner.request_once("tools/call", retry.clone()).await["result"].take();
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    retry["requestState"] = asked["requestState"].clone();
    retry["inputResponses"] = json!({ key: { "action": "decline" } });
    let mut altered = retry.clone();
    altered["arguments"] = json!({ "message": "another" });

    for (client, params, is_served) in
        [(&other, &retry, false), (&owner, &altered, false), (&owner, &retry, true), (&owner, &retry, false)]
    {
        let expected = if is_served {
            json!({ "result": { "resultType": "complete" } })
        } else {
            json!({ "error": { "code": -32602 } })
        };
        assert_like(&client.request_once("tools/call", params.clone()).await, expected);
    }
    assert_eq!(counted(&owner, "s", "tool:elicit").await, 1);
}
