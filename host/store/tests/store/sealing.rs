use mews_store::{Sealer, Secret, digest_parts, hash_token, new_token};
use proptest::{prelude::*, test_runner::RngSeed};

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn only_the_same_key_purpose_and_bytes_open(plain: Vec<u8>, place: prop::sample::Index, flip in 1u8..) {
        let sealer = Sealer::new([1; 32]);
        let mut sealed = sealer.seal("session", &plain);
        prop_assert_ne!(&sealed, &sealer.seal("session", &plain));
        prop_assert_eq!(sealer.open("session", &sealed), Some(plain.clone()));
        prop_assert_eq!(sealer.open_text("session", &sealer.seal_text("session", &plain)), Some(plain));
        prop_assert_eq!(sealer.open("state", &sealed), None);
        prop_assert_eq!(Sealer::new([2; 32]).open("session", &sealed), None);
        let place = place.index(sealed.len());
        prop_assert_eq!(sealer.open("session", &sealed[..place]), None);
        sealed[place] ^= flip;
        prop_assert_eq!(sealer.open("session", &sealed), None);
    }
}

#[test]
fn tags_and_digests_respect_boundaries() {
    let sealer = Sealer::new([1; 32]);
    assert_eq!(sealer.tag("a", b"bc"), Sealer::new([1; 32]).tag("a", b"bc"));
    assert_ne!(sealer.tag("a", b"bc"), sealer.tag("ab", b"c"));
    assert_ne!(sealer.tag("a", b"bc"), Sealer::new([2; 32]).tag("a", b"bc"));
    assert_ne!(digest_parts(&[b"a", b"bc"]), digest_parts(&[b"ab", b"c"]));
}

#[test]
fn tokens_have_a_prefix_and_192_bits() {
    let token = new_token("mews");
    assert_eq!(hex::decode(token.strip_prefix("mews_").unwrap()).unwrap().len() * 8, 192);
    assert_ne!(hash_token(&token), hash_token(&new_token("mews")));
}

#[test]
fn a_secret_is_not_printed() {
    assert_eq!(format!("{:?}", Secret::from("hunter2")), "Secret(..)");
}
