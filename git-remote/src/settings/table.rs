//! What a setting is, and where its value comes from: flag, then variable, then file.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, anyhow, bail};
use secrecy::SecretString;
use serde::Deserialize;

use crate::domain::groups;

/// One row of the settings reference. The flag, the variable and the file's key all follow from `name`.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub name: &'static str,
    pub help: &'static str,
    pub default: Option<&'static str>,
    /// A secret has no flag, and has a second form, `NAME_file`, that names a file holding it.
    pub secret: bool,
    /// Its text is a TOML array, or items with commas between them.
    is_list: bool,
}

impl Setting {
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, default: None, secret: false, is_list: false }
    }

    pub const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    pub const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    pub const fn list(self) -> Self {
        Self { is_list: true, ..self }
    }

    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn variable(&self) -> String {
        variable(self.name)
    }

    /// The name of a secret's second form.
    pub fn file_form(&self) -> String {
        format!("{}_file", self.name)
    }
}

pub(crate) fn variable(name: &str) -> String {
    format!("VAUBAAN_{}", name.to_uppercase())
}

/// One source's values, by setting name.
pub(crate) type Layer = BTreeMap<String, String>;

/// The text of each setting, from the sources in order of precedence.
#[derive(Clone, Default)]
pub(crate) struct Values(Vec<Layer>);

impl Values {
    /// Adds a source that gives way to those added before it. An empty value counts as unset.
    pub fn or(mut self, layer: Layer) -> Self {
        let trimmed = layer.into_iter().map(|(name, value)| (name, value.trim().to_owned()));
        self.0.push(trimmed.filter(|(_, value)| !value.is_empty()).collect());
        self
    }

    fn text(&self, setting: &Setting) -> Option<&str> {
        self.0
            .iter()
            .find_map(|layer| layer.get(setting.name))
            .map(String::as_str)
            .or(setting.default)
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, setting: &Setting) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.parse().map_err(|why| {
                anyhow!("{} cannot be read: {why}. {}", setting.variable(), setting.help)
            })
        };
        self.text(setting).map(parse).transpose()
    }

    pub fn required<T: FromStr<Err: Display>>(&self, setting: &Setting) -> Result<T> {
        self.optional(setting)?
            .with_context(|| format!("{} is not set. {}", setting.variable(), setting.help))
    }

    /// The items of a TOML array, from any source, or of a comma-separated value.
    pub fn list(&self, setting: &Setting) -> Result<Vec<String>> {
        let text = self.text(setting).unwrap_or_default();
        if !text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['"', '\''])) {
            return Ok(groups::split(text));
        }
        let items = toml::de::ValueDeserializer::parse(text).and_then(Vec::<String>::deserialize);
        let items = items.ok().with_context(|| {
            format!(r#"{} is not a whole array. Write it like ["a", "b"]."#, setting.variable())
        })?;
        Ok(items.iter().map(|item| item.trim().to_owned()).filter(|it| !it.is_empty()).collect())
    }

    /// The file that a setting names, or that a secret is read from.
    pub fn file(&self, setting: &Setting) -> Option<PathBuf> {
        if !setting.secret {
            return self.text(setting).map(PathBuf::from);
        }
        self.source_of(setting)?.get(&setting.file_form()).map(PathBuf::from)
    }

    pub fn is_set(&self, setting: &Setting) -> bool {
        self.source_of(setting).is_some()
    }

    /// The first source that has the setting in either form.
    fn source_of(&self, setting: &Setting) -> Option<&Layer> {
        let file_form = setting.file_form();
        self.0.iter().find(|it| it.contains_key(setting.name) || it.contains_key(&file_form))
    }

    pub fn secret(&self, setting: &Setting) -> Result<Option<SecretString>> {
        let file_form = setting.file_form();
        for layer in &self.0 {
            let text = match (layer.get(setting.name), layer.get(&file_form)) {
                (Some(_), Some(_)) => {
                    bail!(
                        "Both {} and {} are set. Keep one.",
                        setting.variable(),
                        variable(&file_form)
                    )
                }
                (Some(text), None) => text.clone(),
                (None, Some(path)) => {
                    read_text(Path::new(path)).with_context(|| variable(&file_form))?
                }
                (None, None) => continue,
            };
            if text.trim().is_empty() {
                bail!("The file that {} names is empty. {}", variable(&file_form), setting.help);
            }
            return Ok(Some(text.trim().into()));
        }
        Ok(None)
    }
}

/// A UTF-8 text file, without its byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn keys(settings: &[Setting]) -> Vec<String> {
    let file_forms = settings.iter().filter(|setting| setting.secret).map(Setting::file_form);
    settings.iter().map(|setting| setting.name.to_owned()).chain(file_forms).collect()
}

pub(super) fn from_environment(settings: &[Setting]) -> Layer {
    let value = |key: String| {
        Some((key.clone(), std::env::var_os(variable(&key))?.to_string_lossy().into_owned()))
    };
    keys(settings).into_iter().filter_map(value).collect()
}

/// Parses `vaubaan.toml`. Errors never quote the file, which may hold secrets.
pub(super) fn from_toml(text: &str, settings: &[Setting]) -> Result<Layer> {
    let line_at =
        |offset: usize| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let table: BTreeMap<toml::Spanned<String>, toml::Value> =
        toml::from_str(text).map_err(|error| {
            anyhow!(
                "line {}: {}",
                line_at(error.span().map_or(0, |span| span.start)),
                error.message()
            )
        })?;
    let known = keys(settings);
    let mut layer = Layer::new();
    for (written, value) in table {
        let line = line_at(written.span().start);
        let key = written.get_ref().trim().to_lowercase().replace('-', "_");
        let key = key.strip_prefix("vaubaan_").unwrap_or(&key);
        if !known.iter().any(|name| name == key) {
            let nearest = known.iter().min_by_key(|name| strsim::damerau_levenshtein(name, key));
            let nearest = nearest.map_or("", String::as_str);
            bail!(
                "line {line}: there is no setting {:?}. The nearest is `{nearest}`.",
                written.get_ref()
            );
        }
        let is_list = settings.iter().any(|setting| setting.is_list && setting.name == key);
        let value = if is_list { list_text(&value) } else { scalar(&value) }
            .with_context(|| format!("line {line}: `{key}` takes a plain value, not a table"))?;
        if layer.insert(key.to_owned(), value).is_some() {
            bail!("line {line}: `{key}` is set twice. Keep one.");
        }
    }
    Ok(layer)
}

/// An array stays one, so that its items stay whole. An empty one counts as unset.
fn list_text(value: &toml::Value) -> Option<String> {
    let Some(items) = value.as_array().filter(|items| !items.is_empty()) else {
        return scalar(value);
    };
    Some(toml::Value::from(items.iter().map(scalar).collect::<Option<Vec<_>>>()?).to_string())
}

fn scalar(value: &toml::Value) -> Option<String> {
    match value {
        toml::Value::Table(_) => None,
        toml::Value::String(text) => Some(text.clone()),
        toml::Value::Array(items) => {
            Some(items.iter().map(scalar).collect::<Option<Vec<_>>>()?.join(","))
        }
        other => Some(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTEN: Setting = Setting::new("listen", "An address.").default("default");
    const TOKEN: Setting = Setting::new("github_token", "A token.").secret();

    fn layer(text: &str) -> Layer {
        from_toml(text, &[LISTEN, TOKEN]).unwrap()
    }

    #[test]
    fn an_earlier_source_wins_unless_it_is_empty() {
        let values = Values::default()
            .or(layer("listen = ' '"))
            .or(layer("LISTEN = ' b '\r\n"))
            .or(layer("listen = 'c'"));
        assert_eq!(values.required::<String>(&LISTEN).unwrap(), "b");
        assert_eq!(Values::default().required::<String>(&LISTEN).unwrap(), "default");
    }

    #[test]
    fn an_arrays_items_stay_whole_and_other_text_is_split() {
        const GROUPS: Setting = Setting::new("groups", "Groups.").list();
        let list = |value: &str| {
            let layer = from_toml(&format!("groups = {value}"), &[GROUPS]).unwrap();
            Values::default().or(layer).list(&GROUPS)
        };
        assert_eq!(list(r#"["a, b", ' c\, "d" ', 7, ""]"#).unwrap(), ["a, b", r#"c\, "d""#, "7"]);
        assert_eq!(list("'[eng] a, b'").unwrap(), ["[eng] a", "b"]);
        assert_eq!(list(r#"'["a, b"]'"#).unwrap(), ["a, b"]);
        assert!(list("[]").unwrap().is_empty() && list(r#"'["a, b"'"#).is_err());
    }

    #[test]
    fn a_typo_gets_its_line_and_a_suggestion() {
        let error = from_toml("\nlistne = 'a'", &[LISTEN, TOKEN]).unwrap_err();
        assert_eq!(
            error.to_string(),
            "line 2: there is no setting \"listne\". The nearest is `listen`."
        );
    }

    #[test]
    fn a_syntax_error_does_not_quote_the_secret() {
        let error =
            from_toml("github_token = unquoted-credential", &[TOKEN]).unwrap_err().to_string();
        assert!(error.starts_with("line 1:") && !error.contains("unquoted-credential"), "{error}");
    }
}
