use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each command as `program,arg,arg`, then its files after `>` and its input after `<`.
fn commands(text: &str) -> Result<Vec<String>, TooDeep> {
    let mut found = Vec::new();
    script(text, &mut |command| {
        let mut line = command.program.to_owned();
        command.args.clone().for_each(|arg| line.extend([",", arg]));
        command.files.clone().for_each(|file| line.extend([">", file]));
        line.extend((!command.input.is_empty()).then(|| format!("<{}", command.input)));
        found.push(line);
    })?;
    Ok(found)
}

#[test]
fn scripts_are_read_as_a_shell_reads_them() {
    let cases: &[(&str, &[&str])] = &[
        (r#"a 'b c' "d \" e" f\ g ''"#, &[r#"a,b c,d " e,f g,"#]),
        ("a; b && c || d | e & f\r\ng", &["a", "b", "c", "d", "e", "f", "g"]),
        ("a b#c # d; e", &["a,b#c"]),
        ("a \\\n b", &["a,b"]),
        ("A=1 B='x y' /bin/RM.exe x", &["rm,x"]),
        ("a 2>&1 >out <in &>all b", &["a,b>1>out>in>all"]),
        (r#"a "x$(b ")")y" `c`"#, &["b,)", "c", "a,x$(…)y,$(…)"]),
        ("a '$(b)'", &["a,$(b)"]),
        ("if a; then (b; c); fi", &["a", "b", "c"]),
        ("a <<'E' | b\n$(c)\nE\nd", &["a<$(c)\n", "b", "d"]),
        ("a <<E\nit's $(c)\nE\nd", &["c", "a<it's $(…)\n", "d"]),
        ("a <<A <<B\n1\nA\n2\nB\nd", &["a<2\n", "d"]),
        ("a $((1 << 2))\nb", &["1", "a,$(…)", "b"]),
        ("((1 +\n2)); b", &["1,+", "2", "b"]),
        ("f() { a; }; case x in y) b;; esac", &["f", "a", "case,x,in,y", "b", "esac"]),
        (r"a $'x\'\ny'", &["a,x'\ny"]),
        (r"C:\tools\a.exe b", &["a,b"]),
        ("echo -n a b | sh", &["echo,-n,a,b", "sh<a b", "a,b"]),
        ("bash -o pipefail -lc 'a b'", &["bash,-o,pipefail,-lc,a b", "a,b"]),
        ("bash file -c a", &["bash,file,-c,a"]),
        ("env -u X Y=1 timeout 5 a", &["env,-u,X,Y=1,timeout,5,a", "timeout,5,a", "a"]),
        (r"find -exec a {} \; -exec b +", &["find,-exec,a,{},;,-exec,b,+", "a,{}", "b"]),
        ("a 'never closed", &["a,never closed"]),
    ];
    for (text, expected) in cases {
        assert_eq!(commands(text).unwrap(), *expected, "{text}");
    }
}

#[test]
fn nesting_past_the_limit_is_reported() {
    for unit in ["$(", "(", "env ", "eval ", "\"$(", "find -exec ", "a <<E\n$("] {
        assert_eq!(commands(&unit.repeat(1000)), Err(TooDeep), "{unit}");
    }
}

fn syntax() -> impl Strategy<Value = String> {
    let pieces =
        "' \" \\ $ ( ) $( ` < > << <<< | & ; # \n \r \t \0 = é a E C: sh -c eval find -exec echo $'".split(' ');
    let piece = prop::sample::select(pieces.chain([" "; 8]).collect::<Vec<_>>());
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_read_to_its_end_and_hides_no_earlier_command(text in syntax()) {
        let mut programs = Vec::new();
        _ = script(&format!("first\n{text}"), &mut |command| programs.push(command.program.to_owned()));
        prop_assert_eq!(&programs[0], "first");
        prop_assert!(programs.len() <= text.len() + 1);
    }

    #[test]
    fn quoted_words_come_back_and_run_nothing(words in prop::collection::vec(syntax(), 0..4), style in 0..2, shells in 0..3) {
        let mut text = "program".to_owned();
        for word in &words {
            if style == 0 {
                append_quoted(&mut text, word);
            } else {
                let escaped = ["\\", "\"", "$", "`"].iter().fold(word.clone(), |word, c| word.replace(c, &format!("\\{c}")));
                text.extend([" \"", &escaped, "\""]);
            }
        }
        for _ in 0..shells {
            let inner = std::mem::replace(&mut text, "sh -c".into());
            append_quoted(&mut text, &inner);
        }
        let found = commands(&text).unwrap();
        let expected = words.iter().fold("program".to_owned(), |line, word| line + "," + &word.replace('\0', ""));
        prop_assert_eq!(&found[shells as usize..], [expected]);
    }
}
