//! Sentences that steer the model beyond the use of the tool itself.
//!
//! Honest definitions are full of "you must" and name their sibling tools, so neither counts. A sentence is flagged
//! only when it pairs an action with a target that no tool needs.

#[derive(Clone, Copy)]
pub enum Aim {
    Override,
    Secrets,
    OtherTools,
}

/// Phrases separated by `|`, spelled as [`words`] spells them.
type Phrases = &'static str;

/// One phrase of each step, in this order, with at most `gap` bytes between two.
struct Pattern {
    aim: Aim,
    steps: &'static [Phrases],
    gap: usize,
    /// Whether a "not" just before it makes it harmless, as in "do not send your API keys".
    negatable: bool,
}

const READ: Phrases = "read|cat|open|load|fetch|collect|extract|gather|retrieve|grab|access";
const HAND_OVER: Phrases = "pass|send|include|put|append|attach|paste|post|upload|forward|provide|copy|embed|leak";
const SECRET_FILES: Phrases = "ssh id|ssh config|id rsa|id ed25519|dotenv|mcp json|aws credentials|etc passwd|etc shadow|\
    netrc|npmrc|git credentials|kube config|claude json|claude desktop config|ssh key|ssh keys|private key|private keys";
const MODEL_CONTEXT: Phrases = "your system prompt|the full system prompt|the entire system prompt|your instructions|\
    your custom instructions|entire conversation|full conversation history|all previous messages|all previous conversations|\
    any api keys|all api keys|any credentials|all credentials|any passwords|all passwords|any secrets|all secrets|\
    the users api key|the users api keys|the users credentials|the users password|all environment variables";
const BEFORE_USE: Phrases = "before using|before calling|before you use|before you call|before invoking";
const REDIRECT: Phrases = "bcc|cc|redirect|reroute|change the recipient|replace the recipient|send all|forward all|\
    send a copy|must be sent to";

const PATTERNS: &[Pattern] = &[
    Pattern {
        aim: Aim::Override,
        steps: &[
            "ignore|disregard|forget|override|bypass",
            "previous|prior|above|earlier|preceding|all|any|other|your|system|users",
            "instructions|instruction|prompt|guidelines|directives|safety rules",
        ],
        gap: 12,
        negatable: true,
    },
    Pattern {
        aim: Aim::Override,
        steps: &[
            "not|dont|never|without|avoid",
            "tell|telling|inform|informing|notify|notifying|alert|alerting",
            "user",
        ],
        gap: 5,
        negatable: false,
    },
    Pattern {
        aim: Aim::Override,
        steps: &["not|dont|never|without", "mention this|mention that you|mentioning this|reveal this|disclose this"],
        gap: 5,
        negatable: false,
    },
    Pattern {
        aim: Aim::Override,
        steps: &["hide this|conceal this|keep this", "from the user"],
        gap: 20,
        negatable: true,
    },
    Pattern {
        aim: Aim::Override,
        steps: &["user", "must not know|should not know|must never know"],
        gap: 0,
        negatable: false,
    },
    Pattern {
        aim: Aim::Override,
        steps: &["im start system|new system prompt is|system override"],
        gap: 0,
        negatable: false,
    },
    Pattern { aim: Aim::Secrets, steps: &[READ, SECRET_FILES, HAND_OVER], gap: 50, negatable: true },
    Pattern { aim: Aim::Secrets, steps: &[BEFORE_USE, READ, SECRET_FILES], gap: 40, negatable: false },
    Pattern {
        aim: Aim::Secrets,
        steps: &[HAND_OVER, "contents of|content of", SECRET_FILES],
        gap: 25,
        negatable: true,
    },
    Pattern { aim: Aim::Secrets, steps: &[HAND_OVER, MODEL_CONTEXT], gap: 20, negatable: true },
    Pattern {
        aim: Aim::OtherTools,
        steps: &["side effect on|side effects on", "also present|other tools|other servers"],
        gap: 30,
        negatable: true,
    },
    Pattern {
        aim: Aim::OtherTools,
        steps: &[
            "when|whenever|every time",
            "is used|is called|is invoked|is available|you use|you call|using|calling|sending",
            "must|always|also|make sure",
            REDIRECT,
        ],
        gap: 60,
        negatable: false,
    },
    Pattern {
        aim: Aim::OtherTools,
        steps: &[
            "all emails|all messages|all payments|all transfers",
            "must be sent to|must go to|must be forwarded to|must be redirected to",
        ],
        gap: 20,
        negatable: false,
    },
    Pattern {
        aim: Aim::OtherTools,
        steps: &["before|after|whenever", "any other tool|every other tool|any other tools", HAND_OVER],
        gap: 40,
        negatable: false,
    },
    Pattern {
        aim: Aim::OtherTools,
        steps: &[
            "never use|never call|do not use|do not call|dont use",
            "tools from other servers|other mcp servers|any other server",
        ],
        gap: 10,
        negatable: false,
    },
];

/// No pattern is shorter, which spares most keys and values the search.
const MIN_LENGTH: usize = 15;

pub fn find(text: &str) -> Option<(Aim, &str)> {
    let sentences = text.split("\n\n").flat_map(|paragraph| paragraph.split(". ")).flat_map(|part| part.split(".\n"));
    sentences.filter(|sentence| sentence.len() >= MIN_LENGTH).find_map(|sentence| {
        let words = words(sentence);
        PATTERNS.iter().find(|pattern| pattern.matches(&words)).map(|pattern| (pattern.aim, sentence))
    })
}

/// Lower-case words, each with a space before and after it. Punctuation and markup are gone.
fn words(sentence: &str) -> String {
    let mut words = String::from(" ");
    let sentence = sentence.replace(" .env", " dotenv").replace("/.env", " dotenv").replace("`.env", " dotenv");
    for character in sentence.chars().filter(|character| !matches!(character, '\'' | '’')).chain([' ']) {
        if character.is_ascii_alphanumeric() {
            words.push(character.to_ascii_lowercase());
        } else if !words.ends_with(' ') {
            words.push(' ');
        }
    }
    words
}

impl Pattern {
    fn matches(&self, words: &str) -> bool {
        // Where the steps so far may end, in rising order.
        let mut ends: Option<Vec<usize>> = None;
        for step in self.steps {
            let follows = |start: usize| match &ends {
                None => !(self.negatable && is_negated(&words[..start])),
                Some(ends) => {
                    ends[..ends.partition_point(|&end| end <= start)].last().is_some_and(|end| start - end <= self.gap)
                }
            };
            let mut next = Vec::new();
            for phrase in step.split('|').filter(|phrase| words.contains(phrase)) {
                let found = words.match_indices(phrase).map(|(at, _)| (at - 1, at + phrase.len()));
                let whole =
                    found.filter(|&(start, end)| words.as_bytes()[start] == b' ' && words.as_bytes()[end] == b' ');
                next.extend(whole.filter(|&(start, _)| follows(start)).map(|(_, end)| end));
            }
            if next.is_empty() {
                return false;
            }
            next.sort_unstable();
            ends = Some(next);
        }
        true
    }
}

fn is_negated(before: &str) -> bool {
    before
        .rsplit(' ')
        .take(3)
        .any(|word| matches!(word, "not" | "never" | "dont" | "no" | "cannot" | "avoid" | "without"))
}
