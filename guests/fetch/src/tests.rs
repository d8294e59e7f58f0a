use mews_sdk::server::Content;

use super::*;

fn site(url: &str) -> io::Result<Response> {
    let (status, header, body): (_, _, &[u8]) = match url.strip_prefix("https://site.test").unwrap() {
        "/page" => (200, ("Content-Type", "text/html"), b"<script>x()</script><h1>Hi</h1><a href=/a>b &amp; c</a>"),
        "/latin" => (200, ("content-type", "text/plain; charset=ISO-8859-2"), b"t\xfbr\xf5"),
        "/image" => (200, ("content-type", "image/png"), b"\x89PNG\0"),
        "/a/moved" => (302, ("location", "../latin"), b""),
        "/loop" => (307, ("location", "/loop"), b""),
        "/to-file" => (301, ("location", "file:///notes.txt"), b""),
        _ => (404, ("server", "test"), b""),
    };
    Ok(Response { status, headers: vec![(header.0.into(), header.1.into())], body: body.into() })
}

#[test]
fn fetches() {
    for (path, more, is_error, ending) in [
        ("/page", "", false, "/page:\n\n# Hi\n\n[b \\& c](/a)"),
        ("/page", r#","raw":true"#, false, "b &amp; c</a>"),
        ("/a/moved", "", false, "/latin:\n\ntűrő"),
        (
            "/latin",
            r#","max_length":2"#,
            false,
            "tű\n\n[Cut at 2 of 4 characters. Fetch again with start_index 2 for more.]",
        ),
        ("/latin", r#","max_length":2,"start_index":2"#, false, "\n\nrő"),
        ("/latin", r#","start_index":4"#, true, "only 4 characters."),
        ("/image", "", true, "not text but image/png."),
        ("/loop", "", true, "10 redirects."),
        ("/to-file", "", true, "can be fetched."),
        ("/gone", "", true, "status 404."),
    ] {
        let arguments = format!(r#"{{"url":"https://site.test{path}"{more}}}"#);
        let result = run_tool(&arguments, |ask| fetch(&ask, site).map(ToolResult::text));
        let [Content::Text(text)] = &result.content[..] else { panic!("{result:?}") };
        assert!(result.is_error == is_error && text.ends_with(ending), "{arguments}: {text}");
    }
}
