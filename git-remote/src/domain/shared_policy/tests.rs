use std::collections::BTreeMap;

use super::*;

#[derive(Default)]
struct Gateway(BTreeMap<PolicyName, SharedPolicy>);

impl Gateway {
    fn plan(&self, name: &str, text: &str, base_version: Option<i64>) -> Result<Plan> {
        let author = (&PersonName::first_admin(), Time::from_millis(0));
        Plan::new(&self.0, &name.parse().unwrap(), text, base_version, author)
    }

    fn put(&mut self, name: &str, text: &str) -> Vec<String> {
        let plan = self.plan(name, text, None).unwrap();
        let changed = plan.changed().iter().map(ToString::to_string).collect();
        self.0
            .extend(plan.inherited.into_iter().chain([plan.next]).map(|it| (it.name.clone(), it)));
        changed
    }

    fn refusal(&self, name: &str, text: &str, base_version: Option<i64>) -> String {
        self.plan(name, text, base_version).err().unwrap().message
    }

    fn get(&self, name: &str) -> &SharedPolicy {
        &self.0[&name.parse().unwrap()]
    }
}

#[test]
fn a_name_is_read_in_any_letter_case_with_or_without_its_sign() {
    let read = |typed: &str| typed.parse::<PolicyName>().ok().map(|name| name.0);
    assert_eq!([" @Company ", "company"].map(read), [(); 2].map(|()| Some("company".to_owned())));
    assert_eq!(["", "@", "@@a", "a/b", "<b>"].map(read), [const { None }; 5]);
}

#[test]
fn a_change_reaches_the_policies_below_unless_they_override_it() {
    let mut gateway = Gateway::default();
    gateway.put("a", "extends = 'open'");
    gateway.put("b", "extends = '@a'");
    gateway.put("c", "extends = '@B'");
    gateway.put("d", "extends = '@a'\nlfs = true");
    assert_eq!(gateway.put("a", "extends = 'open'\nlfs = false"), ["a", "b", "c"]);
    let c = gateway.get("c");
    assert_eq!((c.version, c.expanded_at, c.expanded.contains("lfs = false")), (1, 5, true));
}

#[test]
fn a_comment_makes_a_version_and_changes_no_policy_and_line_breaks_make_none() {
    let mut gateway = Gateway::default();
    gateway.put("a", "extends = 'open'\n");
    assert_eq!(gateway.put("a", "# Why\nextends = 'open'\n"), [""; 0]);
    gateway.put("a", "\u{feff}# Why\r\nextends = 'open'");
    assert_eq!((gateway.get("a").version, gateway.get("a").expanded_at), (2, 1));
}

#[test]
fn bad_versions_are_refused_with_their_cause() {
    let mut gateway = Gateway::default();
    gateway.put("a", "[rules.sql]\neffect = 'ask'\npaths = ['*.sql']");
    gateway.put("b", "extends = '@a'");
    gateway.put("c", "extends = '@b'\n[rules.sql]\napprovals = 2");
    for (name, text, base, expected) in [
        ("a", "extends = 'open'", None, "break the shared policy @c, which extends @b: line 2"),
        ("a", "extends = '@c'", None, "@a extends @c extends @b extends @a"),
        ("new", "extends = '@new'", None, "@new extends @new"),
        ("a", "extends = '@nobody'", None, "no shared policy @nobody"),
        ("Guarded", "extends = 'open'", None, "is a preset"),
        ("b", "extends = 'open'", Some(0), "exists already"),
        ("b", "extends = 'open'", Some(2), "is at version 1"),
        ("new", "extends = 'open'", Some(1), "does not exist"),
        ("new", "", None, "the policy is empty"),
    ] {
        let refusal = gateway.refusal(name, text, base);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_line_of_extends_is_bounded_at_either_end() {
    let mut gateway = Gateway::default();
    gateway.put("other", "lfs = false");
    gateway.put("1", "lfs = false");
    (2..=16).for_each(|n| drop(gateway.put(&n.to_string(), &format!("extends = '@{}'", n - 1))));
    assert!(gateway.refusal("17", "extends = '@16'", None).contains("more than 16"));
    assert!(gateway.refusal("1", "extends = '@other'", None).contains("more than 16"));
}

#[test]
fn a_difference_names_its_table_and_is_bounded() {
    let text = |n| format!("[rules.a]\na\nb\nc\nd\napprovals = {n}\n");
    let difference = Difference::new([&text(1), &text(2)], ["", &"line\n".repeat(5000)]);
    assert_eq!(
        difference.text,
        "@@ -3,4 +3,4 @@ [rules.a]\n b\n c\n d\n-approvals = 1\n+approvals = 2\n"
    );
    assert!(difference.expanded.starts_with("@@ -0,0 +1,5000 @@\n"));
    assert_eq!(difference.expanded.lines().count(), 1001);
}
