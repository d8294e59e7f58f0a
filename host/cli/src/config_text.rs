//! Servers and agents as a person reads them in a config file.

use anyhow::Result;
use serde_json::{Map, Value};

pub type Keys = Map<String, Value>;

/// The API's keys as the manual spells them. The names within `env`, `headers` and `permissions` stay as they are.
pub fn documented(keys: Keys) -> Keys {
    let spelled = |(key, value): (String, Value)| match value {
        Value::Object(inner) if key == "oauth" => (key, documented(inner).into()),
        value => (mews_config::snake_case(&key), value),
    };
    keys.into_iter().map(spelled).collect()
}

/// Every text is in quotes, so that a variable whose value looks like a number still gives text.
pub fn yaml(keys: &Keys) -> Result<String> {
    Ok(serde_saphyr::to_string_with_options(keys, serde_saphyr::ser_options! { quote_all: true })?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_reads_back_as_it_was_written(
            name in "[a-zA-Z_*:#$ {}-]{1,8}|<<|null|~|1\\.10",
            text in "[a1 \n\r\t\"'\\\\$~#:{}é\u{85}\u{2028}\u{feff}\u{1b}-]{0,12}|null|no",
        ) {
            let keys = Keys::from_iter([("env".into(), json!({ name: text })), ("args".into(), json!([text]))]);
            prop_assert_eq!(mews_config::read_yaml(&yaml(&keys).unwrap()).unwrap(), Value::Object(keys));
        }
    }
}
