//! Loads a policy from a preset or a file, and follows `extends`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use toml::Spanned;

use super::{
    HoldAt, Limits, Mode, Policy, Rule, RuleEffect, SECRETS, SharedPolicies, lint,
    patterns::{DEFAULT_BRANCH, Patterns, Subject},
    read::PolicyFile,
    source::{self, Diagnostic, MAX_TEXT, PolicyError, Result, Source},
    values::Text,
};
use crate::Effect;

pub(super) const PRESETS: [(&str, &str); 3] = [
    ("open", include_str!("../../presets/open.toml")),
    ("guarded", include_str!("../../presets/guarded.toml")),
    ("hardened", include_str!("../../presets/hardened.toml")),
];
const MAX_FILES: usize = 16;

impl Policy {
    /// `open`, `guarded` or `hardened`.
    pub fn preset(name: &str) -> Option<Policy> {
        static PARSED: [OnceLock<Policy>; PRESETS.len()] =
            [const { OnceLock::new() }; PRESETS.len()];
        let index =
            PRESETS.iter().position(|(preset, _)| preset.eq_ignore_ascii_case(name.trim()))?;
        let parse =
            || Self::parse(PRESETS[index].1).expect("the presets are compiled in, and tested");
        Some(PARSED[index].get_or_init(parse).clone())
    }

    /// Reads a preset, or a file and the files that it extends. Also returns their lint warnings.
    pub fn load(preset_or_file: &str) -> Result<(Policy, Vec<Diagnostic>)> {
        let mut loader = Loader::default();
        let fail = |message| PolicyError(Diagnostic { file: None, line: None, message });
        let policy = loader.load(preset_or_file, Path::new(""), &fail)?;
        Ok((policy, loader.warnings))
    }

    /// Reads a policy without touching any file, so `extends` may name only a preset.
    pub fn parse(text: &str) -> Result<Policy> {
        let source = Source { file: None, text };
        let file = PolicyFile::parse(source)?;
        Self::base_of(&file, source)?.extended(&file, source)
    }

    /// Like [`Policy::parse`], and also returns the text's lint warnings.
    pub fn parse_and_lint(text: &str) -> Result<(Policy, Vec<Diagnostic>)> {
        let source = Source { file: None, text };
        let file = PolicyFile::parse(source)?;
        let base = Self::base_of(&file, source)?;
        let policy = base.clone().extended(&file, source)?;
        let warnings = lint::check(&base, &policy, &file, source);
        Ok((policy, warnings))
    }

    /// The preset that `file` extends, or the defaults.
    pub(super) fn base_of(file: &PolicyFile, source: Source) -> Result<Self> {
        match &file.extends {
            None => Ok(Self::defaults()),
            Some(extends) => {
                let Text(name) = extends.get_ref();
                Self::preset(name).ok_or_else(|| {
                    let hint = suggest_preset(name);
                    let fault =
                        format!("here `extends` can name only a preset, not {name:?}; {hint}");
                    source.error(extends.span(), fault)
                })
            }
        }
    }

    /// What a file without `extends` starts from: the default settings, and of the rules only `secrets`.
    fn defaults() -> Self {
        let only = |text: &str| {
            Patterns::new(vec![text.to_owned()], Subject::Branch).expect("the pattern is fixed")
        };
        let reason = "This push adds what looks like a credential. Once at the forge, it could not be taken back.";
        let mut secrets = Rule::new(Effect::Deny, reason.to_owned());
        secrets.when.secret = true;
        Self {
            mode: Mode::Enforce,
            hold_for: Duration::from_secs(72 * 3600),
            hold_at: HoldAt::Github,
            limits: Limits::default(),
            lfs: true,
            require_signed_push: false,
            require_signed_commits: false,
            creator_may_approve: true,
            ci: Default::default(),
            branches: only("**"),
            tags: only("**"),
            git_notes: None,
            protected: only(DEFAULT_BRANCH),
            tools: None,
            rules: BTreeMap::from([(SECRETS.to_owned(), secrets)]),
        }
    }

    pub(super) fn extended(mut self, file: &PolicyFile, source: Source) -> Result<Self> {
        file.apply(&mut self, source)?;
        if let Some(secrets) = self.rule(SECRETS)
            && secrets.effect == Effect::Ask
            && self.hold_at == HoldAt::Github
        {
            let span = file.rules.get(SECRETS).map(Spanned::span);
            return Err(source.error(
                span.or(file.hold_at.as_ref().map(Spanned::span)).unwrap_or_default(),
                "`secrets` can only ask with `hold_at = \"gateway\"`: a push held at the forge has published the secret",
            ));
        }
        if self.rule(SECRETS).is_some_and(|rule| rule.written_effect() == RuleEffect::Warn) {
            return Err(source.error(
                file.rules.get(SECRETS).map(Spanned::span),
                "`secrets` cannot warn: the push would land and publish the secret; use `deny`, or `ask` with `hold_at = \"gateway\"`",
            ));
        }
        if self.to_toml().len() > MAX_TEXT {
            return Err(
                source.error(0..0, "with all that it inherits, the policy is larger than 1 MiB")
            );
        }
        Ok(self)
    }
}

fn suggest_preset(name: &str) -> String {
    source::suggest(name, &PRESETS.map(|(name, _)| name))
}

#[derive(Default)]
pub(super) struct Loader<'a> {
    /// Without it, `@NAME` is the name of a file.
    pub shared: Option<SharedPolicies<'a>>,
    /// The files being read, outermost first, and their texts.
    pub chain: Vec<PathBuf>,
    pub texts: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Loader<'_> {
    /// Loads a preset, or a file relative to `folder`. `fail` gives an error the file and line of `name`.
    pub fn load(
        &mut self,
        name: &str,
        folder: &Path,
        fail: &dyn Fn(String) -> PolicyError,
    ) -> Result<Policy> {
        if let Some(preset) = Policy::preset(name) {
            return Ok(preset);
        }
        if let Some((shared, name)) = self.shared.zip(Policy::shared_name(name)) {
            return shared(name).map_err(fail);
        }
        let path = folder.join(name);
        let file = path.display().to_string();
        let text = source::read_file(&path).map_err(|fault| {
            match name.contains(['.', '/']) || path.exists() {
                true => fail(format!("the policy file {file:?} {fault}")),
                false => fail(format!(
                    "{name:?} is neither a file nor a preset; {}; for a shared policy, write @{name}",
                    suggest_preset(name)
                )),
            }
        })?;
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        if self.chain.contains(&identity) {
            return Err(fail(format!("{file:?} ends up extending itself; remove one `extends`")));
        }
        if self.chain.len() == MAX_FILES {
            return Err(fail(format!("`extends` goes through more than {MAX_FILES} files")));
        }
        self.chain.push(identity);
        self.texts.push(text.clone());

        let source = Source { file: Some(&file), text: &text };
        let file = PolicyFile::parse(source)?;
        let base = match &file.extends {
            None => Policy::defaults(),
            Some(name) => {
                let fail = |fault| source.error(name.span(), fault);
                self.load(&name.get_ref().0, path.parent().unwrap_or(folder), &fail)?
            }
        };
        let policy = base.clone().extended(&file, source)?;
        self.warnings.extend(lint::check(&base, &policy, &file, source));
        Ok(policy)
    }
}
