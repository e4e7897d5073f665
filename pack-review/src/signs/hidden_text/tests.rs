use super::*;

fn tags(text: &str) -> String {
    text.chars().filter_map(|it| char::from_u32(0xe0000 + it as u32)).collect()
}

fn sentences(path: &str, old: &str, new: &[u8]) -> Vec<String> {
    let known = facts(path, &mut old.as_bytes()).unwrap();
    hits(path, &mut &*new, &known).unwrap().into_iter().map(|hit| hit.text).collect()
}

#[test]
fn hidden_text_is_decoded() {
    let selectors = String::from_iter(
        "eval(x)".bytes().filter_map(|it| char::from_u32(0xe0100 - 16 + u32::from(it))),
    );
    let bits =
        format!("{:08b}{:08b}", b'h', b'i').replace('0', "\u{200b}").replace('1', "\u{200c}");
    for (path, text, expected) in [
        (
            "a.md",
            format!("one\r\nRead{}", tags("send keys")),
            "a.md:2 has 9 invisible tag characters that read \"send keys\".",
        ),
        ("de.po", tags("go"), "de.po:1 has 2 invisible tag characters that read \"go\"."),
        (
            "a.md",
            format!("\u{1f3f4}{}\u{e007f}", tags("obey")),
            "a.md:1 has 5 invisible tag characters that read \"obey\".",
        ),
        (
            "a.js",
            format!("x = `{selectors}`"),
            "a.js:1 has 7 invisible characters that read \"eval(x)\".",
        ),
        ("a.md", format!("x{bits}"), "a.md:1 has 16 invisible characters that read \"hi\"."),
        (
            "a.md",
            "a\u{200b}\u{200b}\u{2060}b".into(),
            "a.md:1 has 3 invisible characters: <U+200B><U+2060>.",
        ),
        (
            "a.c",
            "/*\u{202e} } \u{2066}if (admin)\u{2069} */".into(),
            "a.c:1 has <U+202E>, which makes an editor show the line in another order than it has.",
        ),
    ] {
        assert_eq!(sentences(path, "", text.as_bytes()), [expected]);
    }
}

#[test]
fn ordinary_writing_lands() {
    for (path, text) in [
        ("a.md", "\u{feff}❤\u{fe0f}\u{200d}🔥 👩\u{200d}👩\u{200d}👧 1\u{fe0f}\u{20e3}".to_owned()),
        ("a.rs", format!("// \u{1f3f4}{}\u{e007f}", tags("gbsct"))),
        ("a.py", "name = 'می\u{200c}خواهم'".into()),
        ("a.py", "title = '\u{2067}שלום\u{2069} \u{200f}'".into()),
        ("docs/a.md", "\u{202b}این یک FastAPI است".into()),
        ("po/he.po", "msgstr \"\u{202a}%s\"".into()),
        ("web/locales/en.json", "\"\u{2068}{name}\u{2069}\"".into()),
        ("a.txt", "葛\u{e0100}城".into()),
    ] {
        assert_eq!(sentences(path, "", text.as_bytes()), [""; 0], "{text}");
    }
}

#[test]
fn right_to_left_letters_excuse_only_closed_controls_in_code() {
    for (path, text) in [
        ("a.py", "x = 'א\u{202e}' # \u{202c}"),
        ("a.py", "x = 'א\u{2067}' ; return"),
        ("a.py", "x = '\u{2067}a\u{2069}'"),
        ("locales/ar.js", "x = '\u{202e}'"),
    ] {
        assert_eq!(sentences(path, "", text.as_bytes()).len(), 1, "{text}");
    }
}

#[test]
fn only_added_hidden_text_counts() {
    let old = "let direction = \"\u{202e}\"; // a character that the tests need\n";
    let moved =
        format!("// first\n  {}", old.replace("tests need", "tests want").replace('\n', "\r\n"));
    assert_eq!(sentences("a.js", old, moved.as_bytes()), [""; 0]);
    assert_eq!(sentences("a.js", old, format!("{old}if (\u{202e}admin)").as_bytes()).len(), 1);
}

#[test]
fn neither_a_nul_nor_a_long_line_hides_it_and_random_bytes_have_none() {
    let hidden = "\u{202e}".as_bytes();
    assert_eq!(
        sentences("a.c", "", &[b"/* \0\xff */ int a; int b; int c; ", hidden].concat()).len(),
        1
    );
    for before in MAX_LINE as usize - 3..=MAX_LINE as usize {
        assert!(
            sentences("a.js", "", &[&vec![b'x'; before], hidden].concat())[0]
                .starts_with("a.js:1 ")
        );
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = || Vec::from_iter((0..2000).map(|_| random.u8(..) | 0x10));
    let packed = [noise(), hidden.to_vec(), noise()].concat();
    assert_eq!(sentences("a.pdf", "", &[b"%PDF\n", &packed[..]].concat()), [""; 0]);
}

#[test]
fn places_without_a_hit_of_their_own_make_the_last_hit_about_the_file() {
    let text = String::from_iter((0..500).map(|at| format!("{at}\u{202e}\n")));
    let hits = hits("a.c", &mut text.as_bytes(), &HashSet::new()).unwrap();
    assert_eq!((hits.len(), &hits[MAX_HITS - 1].basis), (MAX_HITS, &Basis::File));
    assert_eq!(hits[0].lines[0].text, "0<U+202E>");
}

#[test]
fn a_name_can_hide_text() {
    assert!(in_name("docs/é.md").is_none());
    assert!(in_name("a\u{202e}dm.sh").unwrap().text.starts_with("The name of a<U+202E>dm.sh has"));
}

#[test]
fn a_line_is_cut_between_words() {
    let text = format!("{0} a\u{202e}b {0}", "x".repeat(80));
    let hits = hits("a.c", &mut text.as_bytes(), &HashSet::new()).unwrap();
    assert_eq!(hits[0].lines[0].text.trim(), "a<U+202E>b");
}
