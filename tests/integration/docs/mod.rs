//! The manual is true: its commands run, its examples load, and its links lead somewhere.

mod examples;
mod links;
mod plugin_guide;
mod reader;
mod walks;

use crate::harness::{Block, Page};

/// The shell blocks that no test can run, by their page and how they begin, and why.
const NOT_RUN: &[(&str, &str, &str)] = &[
    ("README.md", "make run", "an optimised build, and these tests themselves"),
    ("docs/installing.md", "make dist", "a release build, and root"),
    ("docs/installing.md", "sudo useradd", "root, and the machine's service manager"),
];

/// Those that another test than their page's walk runs, and which.
const RUN_ELSEWHERE: &[(&str, &str, &str)] = &[
    ("docs/backup.md", "pg_dump", "operating::backups"),
    ("docs/backup.md", "pg_restore", "operating::backups"),
    ("docs/writing-plugins.md", "mews plugin new no-main", "docs::plugin_guide"),
    ("docs/writing-plugins.md", "mews plugin new staff-ids", "docs::plugin_guide"),
    ("docs/writing-plugins.md", "mews plugin new team", "docs::plugin_guide"),
    ("docs/writing-plugins.md", "mews plugin new words", "docs::plugin_guide"),
];

/// Any other, such as `bash`, would escape the tests. `text` is for a diagram.
const LANGUAGES: [&str; 8] = ["sh", "yaml", "json", "js", "rust", "nginx", "sql", "text"];

/// The shell blocks that the page's walk must run.
fn to_walk(page: &Page) -> Vec<Block> {
    let mut blocks: Vec<_> = page.blocks_in("sh").cloned().collect();
    for (path, start, _) in NOT_RUN.iter().chain(RUN_ELSEWHERE).filter(|(path, ..)| *path == page.path) {
        let at = blocks.iter().position(|block| block.text.starts_with(start));
        blocks.remove(at.unwrap_or_else(|| panic!("{path} no longer has a block that begins with `{start}`")));
    }
    blocks
}

#[test]
fn every_shell_block_is_run_or_has_a_reason() {
    for page in Page::manual() {
        let (path, blocks) = (&*page.path, to_walk(&page));
        assert!(blocks.is_empty() || walks::PAGES.contains(&path), "{path} needs a walk, or NOT_RUN, for {blocks:#?}");
        for Block { language, text, .. } in &page.blocks {
            assert!(LANGUAGES.contains(&&**language), "{path}: mark this block as one of {LANGUAGES:?}:\n{text}");
        }
    }
}
