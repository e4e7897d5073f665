//! The manual agrees with the code. These tests read `docs/`, so they are not among the packaged ones in `src/`.

use std::fs;

use pack_review::{Policy, run_policy_cases};

#[test]
fn the_manual_shows_valid_policies_and_true_cases() {
    let blocks = include_str!("../../../docs/policy.md").split("```toml\n").skip(1);
    let blocks = Vec::from_iter(blocks.map(|block| block.split("```").next().unwrap()));
    let (cases, policies) = blocks.split_last().unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    for text in policies {
        let extends = if text.contains("extends") { "" } else { "extends = 'guarded'\n" };
        fs::write(&file, format!("{extends}{text}")).unwrap();
        assert_eq!(Policy::load(file.path().to_str().unwrap()).unwrap().1, [], "{text}");
    }
    fs::write(&file, cases).unwrap();
    let results = run_policy_cases(file.path(), Some(Policy::parse(policies[0]).unwrap())).unwrap();
    assert!(results.iter().all(|result| result.passed), "{results:?}");
}

#[test]
fn the_manual_lists_every_kind_of_secret() {
    let manual = include_str!("../../../docs/secrets.md");
    let rules = include_str!("../../src/secrets/builtin.rs").lines();
    let kinds = rules.filter_map(|rule| Some(rule.strip_prefix("    (\"")?.split_once('"')?.0));
    let kinds = Vec::from_iter(kinds);
    assert!(kinds.contains(&"aws-access-key"), "each rule starts a line with its kind");
    for kind in kinds {
        assert!(manual.contains(&format!("`{kind}`")), "{kind}");
    }
}
