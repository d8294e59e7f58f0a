//! Notes as one Markdown document, which can be imported again.

use serde::{Deserialize, Serialize};

use crate::{Entries, Entry, NewNote, Skipped};

/// Starts the `origin` of an exported note. Such an origin lets later imports find the note, and replaces no other.
pub const EXPORTED: &str = "mews-export:";
const OPEN: &str = "<!-- mews-note ";
const CLOSE: &str = " -->";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marker {
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    project_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
}

/// Whether the line is a marker behind any number of backslashes. In a note's content it gets one more.
fn looks_like_marker(line: &str) -> bool {
    line.trim_start_matches('\\').starts_with(OPEN)
}

/// One note's part of the document: a comment with its source and scope, a heading and the content.
pub fn to_markdown(note: NewNote) -> String {
    let origin = note.origin.and_then(|origin| Some(origin.strip_prefix(EXPORTED)?.into()));
    let marker = Marker { source: note.source, project_id: note.project_id, project_type: note.project_type, origin };
    let marker = serde_json::json!(marker).to_string().replace('>', "\\u003e");
    let mut text = format!("{OPEN}{marker}{CLOSE}\n# {}\n\n", note.title);
    for line in note.content.split_inclusive('\n') {
        text.extend([if looks_like_marker(line) { "\\" } else { "" }, line]);
    }
    text + "\n\n"
}

/// `None` if the text is not such a document.
pub(crate) fn read(text: &str) -> Option<Entries> {
    let sections = text.strip_prefix(OPEN)?.split("\n<!-- mews-note ");
    let entry = |section: &str| {
        let (marker, rest) = section.split_once('\n')?;
        let Marker { source, project_id, project_type, origin } =
            serde_json::from_str(marker.strip_suffix(CLOSE)?).ok()?;
        let (heading, content) = rest.split_once('\n')?;
        let lines = content.split_inclusive('\n');
        let content = lines.map(|line| if looks_like_marker(line) { &line[1..] } else { line }).collect();
        let title = heading.strip_prefix("# ")?.into();
        let origin = origin.map(|origin| format!("{EXPORTED}{origin}"));
        Some(Entry { key: None, note: NewNote { title, content, source, project_id, project_type, origin } })
    };
    Some(sections.enumerate().map(|(at, section)| entry(section).ok_or_else(|| Skipped::damaged(at + 1))).collect())
}
