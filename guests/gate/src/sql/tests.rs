use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn text(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..20).prop_map(|pieces| pieces.concat())
}

const SYNTAX: &str = "'|\"|`|\\|$|$$|$a$|--|#|/*|*/|/*!|[|]|(|)|;|\n| | |é|E|1|do|drop table t|delete from t|where";
/// Without what ends a string or a comment in some dialect.
const INERT: &str = "\"|`|$$|--|#|[|(|)|;| |é|drop table t|delete from t|truncate t";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_ends_and_hides_no_earlier_statement(noise in text(SYNTAX)) {
        for dialect in [Dialect::Postgres, Dialect::MySql, Dialect::Plain] {
            prop_assert!(Tokens::new(&noise, dialect).count() <= noise.len());
            statements(Tokens::new(&noise, dialect), Reading::Guess);
        }
        prop_assert_eq!(check(&format!("TRUNCATE t;{noise}"), Reading::Guess), Some(Hazard::SqlTruncate));
    }

    #[test]
    fn strings_and_comments_neither_alarm_nor_hide(inert in text(INERT)) {
        for sql in [format!("SELECT '{inert}'"), format!("SELECT 1 /* {inert} */"), format!("SELECT 1 -- {inert}\n")] {
            prop_assert_eq!(check(&sql, Reading::Sql), None);
            prop_assert_eq!(check(&format!("{sql}; DELETE FROM t"), Reading::Guess), Some(Hazard::SqlDeleteAll));
        }
    }
}
