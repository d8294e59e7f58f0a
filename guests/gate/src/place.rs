//! Where a rule's key finds its values in a call's arguments.

use mews_sdk::json::{Json, Kind, Token};

/// A top-level argument, or with a leading `/` a JSON Pointer in which `*` stands for every item of a list.
pub struct Place<'a>(pub &'a str);

impl Place<'_> {
    pub fn is_pointer(&self) -> bool {
        self.0.starts_with('/')
    }

    fn steps(&self) -> Vec<String> {
        match self.0.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
            None => vec![self.0.into()],
        }
    }

    /// The innermost key, which says whether the value is a command or a path.
    pub fn key(&self) -> String {
        let is_key = |step: &String| step != "*" && step.parse::<usize>().is_err();
        self.steps().into_iter().rfind(is_key).unwrap_or_default()
    }

    /// Visits what is at the place, and says whether every way to it ends in a value or a list of values.
    pub fn each<'j>(&self, arguments: Json<'j>, visit: &mut dyn FnMut(Json<'j>)) -> bool {
        follow(arguments, &self.steps(), visit)
    }
}

fn follow<'j>(value: Json<'j>, steps: &[String], visit: &mut dyn FnMut(Json<'j>)) -> bool {
    let Some((step, rest)) = steps.split_first() else {
        visit(value);
        return match value.kind() {
            // No server takes `[true]` for `true`.
            Kind::Array => {
                value.elements().next().is_some()
                    && value.elements().all(|item| matches!(item.kind(), Kind::String | Kind::Number))
            }
            kind => !matches!(kind, Kind::Object | Kind::Null),
        };
    };
    let (mut found, mut whole) = (false, true);
    if value.kind() == Kind::Array {
        for (_, item) in value.elements().enumerate().filter(|(at, _)| step == "*" || step.parse() == Ok(*at)) {
            found = true;
            whole &= follow(item, rest, visit);
        }
    } else {
        // Some servers read keys in any letter case, so `DRY_RUN` may undo `dry_run`.
        for (key, member) in value.members().filter(|(key, _)| key.eq_ignore_ascii_case(step)) {
            found |= key == **step;
            whole &= follow(member, rest, visit);
        }
    }
    found && whole
}

/// The text of each string, number and boolean that is under `key`, however deep either lies.
pub fn each_under(arguments: Json, key: &str, visit: &mut dyn FnMut(&str)) {
    let mut tokens = arguments.tokens();
    let is_key =
        |token| matches!(token, Token::Key(found) if found.as_str().is_some_and(|it| it.eq_ignore_ascii_case(key)));
    while tokens.any(is_key) {
        next_value(&mut tokens, visit);
    }
}

/// The text of each string, number and boolean of the value that `tokens` give next.
pub fn next_value<'j>(tokens: &mut impl Iterator<Item = Token<'j>>, visit: &mut dyn FnMut(&str)) {
    let mut depth = 0;
    for token in tokens {
        match token {
            Token::Open(_) => depth += 1,
            Token::Close => depth -= 1,
            Token::Scalar(value) if value.kind() != Kind::Null => visit(&value.as_str().unwrap_or(value.text().into())),
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
}
