use super::*;

#[tokio::test]
async fn only_write_only_settings_are_hidden_and_they_survive_a_save() {
    let mews = Mews::start(json!({})).await;
    let (operator, path) = (mews.operator(), "/api/v1/plugins/test-policy");
    let peers = json!([{"host": "a", "pin": "pin-of-a"}, {"host": "b", "pin": "pin-of-b"}]);
    let settings = json!({"key": "plain", "salt": "grain-of-salt", "peers": peers});
    mews.cli(&["plugin", "add", &test_policy(), "--settings", &settings.to_string(), "--yes"]).await.success();
    let shown = operator.get(path).await.expect(200)["plugin"]["settings"].take();
    assert_eq!(
        shown,
        json!({"key": "plain", "salt": "***", "peers": [{"host": "a", "pin": "***"}, {"host": "b", "pin": "***"}]})
    );

    mews.cli(&["plugin", "set", "test-policy", "key=***"]).await.success();
    let record = operator.get("/api/v1/changes").await;
    assert_eq!(record.json["changes"][0]["summary"], json!([r#"settings.key: "plain" → "***""#]));
    assert!(!record.text.contains("pin-of") && !record.text.contains("grain"), "{}", record.text);
    let unknown = json!({"settings": {"peers": [{"host": "c", "pin": "***"}]}});
    assert_like(
        &operator.put(path, unknown).await.expect(400),
        json!({"error": {"$contains": "write the secret again"}}),
    );
}
