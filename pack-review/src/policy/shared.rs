//! Policies that extend a shared policy, `@NAME`, which the caller looks up.

use std::path::Path;

use toml_edit::{DocumentMut, TableLike};

use super::{
    Policy, lint,
    load::Loader,
    read::PolicyFile,
    source::{Diagnostic, PolicyError, Result, Source},
};

/// Gives the shared policy of a name, which comes without its `@`, or says why it cannot.
pub type SharedPolicies<'a> = &'a dyn Fn(&str) -> std::result::Result<Policy, String>;

/// A policy that was read from a preset, a shared policy or files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadedPolicy {
    pub policy: Policy,
    pub warnings: Vec<Diagnostic>,
    /// The texts of the files, outermost first.
    texts: Vec<String>,
}

impl Policy {
    /// The name in `@NAME`. Text with a `/` is a file's path.
    pub fn shared_name(reference: &str) -> Option<&str> {
        reference.trim().strip_prefix('@').filter(|name| !name.contains('/'))
    }

    /// The name of the shared policy that `text` extends, if it extends one.
    pub fn shared_base(text: &str) -> Result<Option<String>> {
        let extends = PolicyFile::parse(Source { file: None, text })?.extends;
        Ok(extends.and_then(|it| Self::shared_name(&it.get_ref().0).map(str::to_owned)))
    }

    /// Like [`Policy::parse_and_lint`], but `extends` may also name a shared policy.
    pub fn parse_with(text: &str, shared: SharedPolicies) -> Result<(Policy, Vec<Diagnostic>)> {
        let source = Source { file: None, text };
        let file = PolicyFile::parse(source)?;
        let base = match &file.extends {
            Some(extends) if let Some(name) = Self::shared_name(&extends.get_ref().0) => {
                shared(name).map_err(|fault| source.error(extends.span(), fault))?
            }
            _ => Self::base_of(&file, source).map_err(|PolicyError(mut fault)| {
                fault.message += ". To extend a file, share it with `vaubaan policy put NAME FILE`, \
                    and write `extends = \"@NAME\"`";
                PolicyError(fault)
            })?,
        };
        let policy = base.clone().extended(&file, source)?;
        let warnings = lint::check(&base, &policy, &file, source);
        Ok((policy, warnings))
    }

    /// Like [`Policy::load`], but `reference` and each `extends` may also name a shared policy.
    pub fn load_with(reference: &str, shared: SharedPolicies) -> Result<LoadedPolicy> {
        let mut loader = Loader { shared: Some(shared), ..Loader::default() };
        let fail = |message| PolicyError(Diagnostic { file: None, line: None, message });
        let policy = loader.load(reference, Path::new(""), &fail)?;
        Ok(LoadedPolicy { policy, warnings: loader.warnings, texts: loader.texts })
    }
}

impl LoadedPolicy {
    /// The policy as one text that extends no file. `None` if it was not read from a file.
    ///
    /// One file is given as it was written. Files that extend each other are merged, with their
    /// comments. Where that would be another policy, the text is the expanded policy, unless that
    /// would lose a shared policy's later versions.
    pub fn text(&self, shared: SharedPolicies) -> Result<Option<String>> {
        let innermost = match &self.texts[..] {
            [] => return Ok(None),
            [only] => return Ok(Some(only.clone())),
            [.., innermost] => innermost,
        };
        let expanded = self.policy.to_toml();
        let is_same = |text: &String| {
            Policy::parse_with(text, shared).is_ok_and(|(policy, _)| policy.to_toml() == expanded)
        };
        match (merged(&self.texts).filter(is_same), Policy::shared_base(innermost)?) {
            (Some(text), _) => Ok(Some(text)),
            (None, None) => Ok(Some(expanded)),
            (None, Some(name)) => Err(Source { file: None, text: "" }.error(
                None,
                format!(
                    "these files cannot be merged into one that extends @{name}; share the \
                     extended file with `vaubaan policy put NAME FILE`, and extend `@NAME`"
                ),
            )),
        }
    }
}

fn merged(texts: &[String]) -> Option<String> {
    let parse = |text: &String| text.trim_start_matches('\u{feff}').parse::<DocumentMut>().ok();
    let mut whole = parse(texts.first()?)?;
    let mut heading = String::new();
    for text in &texts[1..] {
        let (extends, _) = whole.remove_entry("extends")?;
        heading.extend(extends.leaf_decor().prefix().and_then(|comments| comments.as_str()));
        inherit(whole.as_table_mut(), parse(text)?.as_table(), 2);
    }
    Some(format!("{heading}{whole}"))
}

/// Adds to `own` the keys that only `base` has, down to `depth` tables below it.
fn inherit(own: &mut dyn TableLike, base: &dyn TableLike, depth: usize) {
    for (key, item) in base.iter().filter_map(|(name, _)| base.get_key_value(name)) {
        let own = own.entry_format(key).or_insert_with(|| item.clone());
        if let (1.., Some(own), Some(base)) = (depth, own.as_table_like_mut(), item.as_table_like())
        {
            inherit(own, base, depth - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn company(name: &str) -> std::result::Result<Policy, String> {
        let policy = Policy::parse("extends = 'guarded'\nlfs = false").unwrap();
        (name == "company").then_some(policy).ok_or(format!("there is no @{name}"))
    }

    fn text_of(files: &[&str]) -> Result<String> {
        let folder = tempfile::tempdir().unwrap();
        for (n, text) in files.iter().enumerate() {
            std::fs::write(folder.path().join(format!("{n}.toml")), text).unwrap();
        }
        let loaded = Policy::load_with(folder.path().join("0.toml").to_str().unwrap(), &company)?;
        Ok(loaded.text(&company)?.unwrap())
    }

    #[test]
    fn a_text_inherits_from_the_shared_policy_that_it_names() {
        let (policy, _) = Policy::parse_with("extends = ' @company '", &company).unwrap();
        assert!(!policy.lfs && policy.rule("workflows").is_some());
        let unknown = Policy::parse_with("\nextends = '@other'", &company).unwrap_err();
        assert_eq!(unknown.to_string(), "line 2: there is no @other");
        let file = Policy::parse_with("extends = 'company.toml'", &company).unwrap_err();
        assert!(file.to_string().contains("vaubaan policy put NAME FILE"), "{file}");
    }

    #[test]
    fn one_file_is_kept_as_written_and_several_are_merged() {
        let only = "\u{feff}# Ours\r\nextends = '@company'\r\n";
        assert_eq!(text_of(&[only]).unwrap(), only);
        let text = text_of(&[
            "# Ours\nextends = '1.toml'\n[rules.big]\nover = { paths = 5 }\n",
            "extends = '@company'\n# Theirs\ntags = []\n[rules.big]\neffect = 'ask'\nover = { commits = 2 }\n",
        ]);
        let text = text.unwrap();
        assert!(text.contains("# Ours") && text.contains("# Theirs"), "{text}");
        assert_eq!(Policy::shared_base(&text).unwrap().as_deref(), Some("company"));
        assert!(!text.contains("commits"), "{text}");
    }

    #[test]
    fn files_whose_merger_is_another_policy_never_stop_following_in_silence() {
        // In the outer file, this table replaces the rule. Merged, it would keep `finds`.
        let outer = "extends = '1.toml'\n[rules.hidden-text]\neffect = 'ask'\npaths = ['a/**']";
        let inner =
            |base| format!("extends = '{base}'\n[rules.hidden-text]\nfinds = ['hidden-text']");
        assert!(!text_of(&[outer, &inner("guarded")]).unwrap().contains("extends"));
        let refused = text_of(&[outer, &inner("@company")]).unwrap_err();
        assert!(refused.to_string().contains("cannot be merged"), "{refused}");
    }
}
