//! A server's requests, and whom they reach.

use std::time::Duration;

use mews_upstream::{ErrorCode, Event, Exchange, Question};
use mews_wire::{Object, Reply};
use serde_json::json;

use crate::rig::*;

async fn question(exchange: &mut Exchange) -> Question {
    match exchange.next().await {
        Ok(Event::Questions(mut questions)) if questions.len() == 1 => questions.remove(0),
        other => panic!("expected one question, got {other:?}"),
    }
}

fn accept() -> Reply {
    Reply::Result(Object::from_value(&json!({"action": "accept"})))
}

#[tokio::test]
async fn both_eras_ask_alike() {
    let on_the_call = STREAMING.into_iter().chain(["json modern"]).map(|way| (way, false));
    for (way, outside) in on_the_call.chain([("json legacy", true)]) {
        let rig = Rig::new(way).await;
        let mut exchange = rig.send(&agent("a"), "ask", json!({"outside": outside})).await.unwrap();
        let asked = question(&mut exchange).await;
        assert_eq!((&*asked.method, value(&asked.params)), ("elicitation/create", json!({"message": "Name?"})));
        exchange.answer(vec![(asked.key.clone(), accept())]);
        // Parked exchanges move between tasks.
        let result = value(&tokio::spawn(async move { finish(&mut exchange).await }).await.unwrap().unwrap());
        assert_eq!(result["answer"], json!({"action": "accept"}));
        if way.ends_with("modern") {
            assert_eq!((&*asked.key, &result["state"]), ("name", &json!("first é")));
        }
    }
}

#[tokio::test]
async fn the_idle_timer_rests_while_a_question_is_open() {
    let rig = Rig::with("stdio legacy", json!({"timeouts": {"idle": "2s"}})).await;
    let mut exchange = rig.send(&agent("a"), "ask", json!({})).await.unwrap();
    let asked = question(&mut exchange).await;
    assert!(tokio::time::timeout(Duration::from_millis(2500), exchange.next()).await.is_err());
    exchange.answer(vec![(asked.key, accept())]);
    finish(&mut exchange).await.unwrap();
}

#[tokio::test]
async fn a_modern_call_fails_on_a_refusal_and_after_too_many_rounds() {
    let rig = Rig::new("stdio modern").await;
    for (reply, code) in
        [(Reply::error(-32601, "no"), ErrorCode::QuestionUnanswered), (accept(), ErrorCode::TooManyRounds)]
    {
        let mut exchange = rig.send(&agent("a"), "insist", json!({})).await.unwrap();
        let error = loop {
            match exchange.next().await {
                Ok(_) => exchange.answer(vec![("again".into(), reply.clone())]),
                Err(error) => break error,
            }
        };
        assert_eq!((error.code, error.may_have_run), (code, true));
    }
}

#[tokio::test]
async fn a_question_can_be_withdrawn() {
    let rig = Rig::new("stdio legacy").await;
    let mut exchange = rig.send(&agent("a"), "ask", json!({"withdraw": true})).await.unwrap();
    let asked = question(&mut exchange).await;
    assert!(matches!(exchange.next().await, Ok(Event::Withdrawn(key)) if key == asked.key));
}

#[tokio::test]
async fn a_shared_channel_asks_only_when_one_client_could_be_meant() {
    for (first, second, is_asked) in
        [(session("s"), session("s"), true), (session("s"), session("t"), false), (agent("a"), agent("b"), false)]
    {
        let rig = Rig::new("stdio legacy").await;
        let mut other = rig.send(&first, "hang", json!({})).await.unwrap();
        other.next().await.unwrap();
        match rig.send(&second, "ask", json!({})).await.unwrap().next().await.unwrap() {
            Event::Reply(reply) => assert!(!is_asked && value(reply.payload())["answer"] == "refused"),
            event => assert!(is_asked && matches!(event, Event::Questions(_))),
        }
    }
}

#[tokio::test]
async fn a_ping_is_answered_here_and_a_question_outside_calls_by_the_host() {
    let rig = Rig::with("events legacy", json!({"isolation": "session"})).await;
    assert_eq!(rig.call("ask", json!({"method": "ping"})).await.unwrap()["answer"], json!({}));
    rig.call_as(&session("s"), "ask-later", json!({})).await.unwrap();
    let answered = async || rig.call("seen", json!({})).await.unwrap().to_string().contains(r#"{"askedFor":"s"}"#);
    until("the host answers", answered).await;
}
