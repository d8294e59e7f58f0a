use mews_tools::search::{self, Index};
use mews_wire::Json;

use crate::world::text;

/// The ids and definitions of real servers' tools.
fn tools() -> Vec<(String, Json<'static>)> {
    let tool = |line| {
        let line = Json::parse(line).unwrap();
        let [server, name] = [&["server"][..], &["tool", "name"]].map(|path| line.at(path).unwrap().as_str().unwrap());
        (format!("mcp_{server}_{name}"), line.get("tool").unwrap())
    };
    include_str!("../search/tools.jsonl").lines().map(tool).collect()
}

fn index(tools: &[(String, Json<'_>)]) -> Index {
    Index::new(tools.iter().map(|(id, definition)| (id.as_str(), *definition)))
}

/// Each line holds the tools that would do, a tab and the request.
fn check(requests: &str) {
    let tools = tools();
    let index = index(&tools);
    let rank = |line: &str| {
        let (right, request) = line.split_once('\t').unwrap();
        let position = |name: &str| tools.iter().position(|(id, _)| *id == format!("mcp_{}", name.replace('/', "_")));
        let right: Vec<_> = right.split(' ').map(|name| position(name).unwrap()).collect();
        index.ranked(request).take(5).position(|found| right.contains(&found))
    };
    let ranks: Vec<_> = requests.lines().map(rank).collect();
    let (first, top_five) = (ranks.iter().filter(|rank| **rank == Some(0)).count(), ranks.iter().flatten().count());
    println!("of {} requests: {first} first, {top_five} in the top five", ranks.len());
    assert!(top_five * 10 >= ranks.len() * 9);
}

#[test]
fn nine_in_ten_requests_find_their_tool() {
    check(include_str!("../search/requests.tsv"));
}

#[test]
fn so_do_the_requests_for_tuning() {
    check(include_str!("../search/tuning.tsv"));
}

#[test]
fn the_list_shrinks_by_nine_tenths() {
    let all: usize = tools().iter().map(|(_, definition)| definition.text().len()).sum();
    let listed: usize = search::definitions().iter().map(|definition| definition.as_str().len()).sum();
    println!("{listed} bytes in place of {all}");
    assert!(listed * 10 <= all);
}

#[test]
fn an_id_finds_its_tool_first() {
    let tools = tools();
    let index = index(&tools);
    for (position, (id, _)) in tools.iter().enumerate() {
        assert_eq!(index.ranked(id).next(), Some(position));
    }
}

#[test]
fn odd_definitions_and_queries_do_no_harm() {
    let long = format!(r#"{{"description":"{}"}}"#, "€".repeat(9000));
    let odd = ["null", r#"{"description":7,"inputSchema":{"properties":{"a":true,"b":{"enum":3}}}}"#, &long];
    let index = Index::new(["x", "listUsers", "z"].into_iter().zip(odd.map(|text| Json::parse(text).unwrap())));
    assert_eq!(Vec::from_iter(index.ranked("USER")), [1]);
    for query in ["", "the", "\0*(", &"€".repeat(9000)] {
        assert_eq!(index.ranked(query).next(), None);
    }
    assert_eq!(Index::new([]).ranked("find").next(), None);
}

#[test]
fn search_tool_answers_within_the_scope() {
    let tools = tools();
    let index = index(&tools);
    let only_git = |position: usize| tools[position].0.starts_with("mcp_git_").then_some(tools[position].1);
    let call = |arguments| text(&search::call(&index, Json::parse(arguments).unwrap(), only_git));
    let found: serde_json::Value =
        serde_json::from_str(&call(r#"{"query":"create a GitHub branch","limit":1}"#)).unwrap();
    assert_eq!((&found["tools"][0]["name"], found["tools"].get(1)), (&"git_create_branch".into(), None));
    assert!(call(r#"{"query":"helm"}"#).starts_with("No tool matches"));
    assert!(call("{}").contains("missing field `query`"));
}
