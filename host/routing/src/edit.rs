//! Edits deep inside a payload that copy everything around them.

use mews_wire::{Kind, Object, Raw, quote};

/// Edits each object at the end of `path`, passing through arrays on the way. `None` if none changed.
pub fn edit_objects(object: &Object, path: &[&str], edit: &dyn Fn(&Object) -> Option<Object>) -> Option<Object> {
    let [key, rest @ ..] = path else { return edit(object) };
    let value = object.shared(key)?;
    let edit_one = |one: Raw| edit_objects(&Object::from_raw(one)?, rest, edit);
    if value.json().kind() != Kind::Array {
        return Some(object.patched(&[(key, Some(edit_one(value)?.as_str()))]));
    }
    let (mut out, mut copied, whole) = (String::new(), 0, value.as_str());
    for element in value.json().elements() {
        let Some(edited) = edit_one(value.share(element)) else { continue };
        let start = element.text().as_ptr().addr() - whole.as_ptr().addr();
        out.extend([&whole[copied..start], edited.as_str()]);
        copied = start + element.text().len();
    }
    (copied > 0).then(|| object.patched(&[(key, Some(&(out + &whole[copied..])))]))
}

/// Edits the strings at these paths, each of which ends in the string's key.
pub fn edit_strings(object: Object, paths: &[&[&str]], edit: &dyn Fn(&str) -> Option<String>) -> Object {
    paths.iter().filter_map(|path| path.split_last()).fold(object, |object, (key, parents)| {
        let edit = |parent: &Object| Some(parent.patched(&[(key, Some(&quote(&edit(&parent.string(key)?)?)))]));
        edit_objects(&object, parents, &edit).unwrap_or(object)
    })
}

#[cfg(test)]
mod tests {
    use mews_wire::Rules;

    use super::*;

    #[test]
    fn only_the_named_strings_change() {
        let object = Object::parse(r#"{"a": [ 1.0, {"b":{"c":"x"}} , {"b":{"c":"\u0079"}} ], "c":"x"}"#, Rules::ANY);
        let edited = edit_strings(object.unwrap(), &[&["a", "b", "c"]], &|text| (text == "x").then(|| "\"".into()));
        assert_eq!(edited.as_str(), r#"{"a": [ 1.0, {"b":{"c":"\""}} , {"b":{"c":"\u0079"}} ], "c":"x"}"#);
    }
}
