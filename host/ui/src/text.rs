//! Other people's text, taken apart for a template to lay out. None of it becomes markup here.

use std::sync::LazyLock;
use std::time::Duration;

use mews_contract::visible;
use minijinja::{Value, context};
use regex::Regex;
use similar::TextDiff;

/// Past this, a diff is coarser but still true.
const DIFF_PATIENCE: Duration = Duration::from_millis(20);

pub fn clip(text: &str, length: usize) -> String {
    text.char_indices().nth(length).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// `{text, unseen}`: plain stretches, and the spelling of those that could not be seen.
pub fn runs(text: &str) -> Value {
    let is_unseen = |letter: char| {
        !matches!(letter, ' '..='~' | '\t') && visible(letter.encode_utf8(&mut [0; 4])).len() != letter.len_utf8()
    };
    let letters: Vec<_> = text.chars().map(|letter| (letter, is_unseen(letter))).collect();
    let run = |letters: &[(char, bool)]| {
        let (text, unseen) = (letters.iter().map(|(letter, _)| letter).collect::<String>(), letters[0].1);
        context! { unseen, text => if unseen { visible(&text).into_owned() } else { text } }
    };
    letters.chunk_by(|one, next| one.1 == next.1).map(run).collect()
}

/// `{text, code, link}`: the text, split at what stands in backticks and at web addresses.
pub fn pieces(text: &str) -> Value {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"`[^`\n]+`|<https?://[!-~--[<>]]+>|https?://[!-~--[<>()`"]]*[a-zA-Z0-9/]"#)
            .expect("a valid pattern")
    });
    let piece = |text: &str, code: bool, link: bool| context! { text, code, link };
    let (mut pieces, mut end) = (Vec::new(), 0);
    for found in MARKED.find_iter(text) {
        let is_code = found.as_str().starts_with('`');
        pieces.push(piece(&text[end..found.start()], false, false));
        let marks: &[char] = if is_code { &['`'] } else { &['<', '>'] };
        pieces.push(piece(found.as_str().trim_matches(marks), is_code, !is_code));
        end = found.end();
    }
    pieces.into_iter().chain([piece(&text[end..], false, false)]).collect()
}

/// `{sign, text}` for each line.
pub fn diff(before: &str, after: &str) -> Value {
    let (before, after) = (format!("{before}\n"), format!("{after}\n"));
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&before, &after);
    let lines = diff.iter_all_changes().map(|line| {
        context! { sign => line.tag().to_string(), text => line.to_string().trim_end_matches('\n') }
    });
    lines.collect()
}
