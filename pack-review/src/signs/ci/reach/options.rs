//! Tells a command's options from its operands.

use crate::signs::ci::text::is_among;

#[derive(Default)]
pub(super) struct Options<'a> {
    /// Each option with its value, which is empty if it has none.
    options: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// Reads the options before the first operand, and returns the words from there. `with_value`
    /// lists the options that take a value.
    pub fn leading(mut words: &'a [String], with_value: &str) -> (Self, &'a [String]) {
        let mut read = Self::default();
        while let Some((word, rest)) = words.split_first().filter(|it| is_option(it.0)) {
            words = rest;
            if word == "--" {
                break;
            }
            words = read.add(word, words, with_value);
        }
        (read, words)
    }

    /// Reads options wherever they stand.
    pub fn anywhere(mut words: &'a [String], with_value: &str) -> Self {
        let mut read = Self::default();
        while let Some((word, rest)) = words.split_first() {
            words = rest;
            match word.as_str() {
                "--" => read.operands.extend(std::mem::take(&mut words).iter().map(String::as_str)),
                _ if is_option(word) => words = read.add(word, words, with_value),
                _ => read.operands.push(word),
            }
        }
        read
    }

    fn add(&mut self, word: &'a str, rest: &'a [String], with_value: &str) -> &'a [String] {
        let attached =
            word.split_at_checked(2).filter(|it| !it.1.is_empty() && is_among(it.0, with_value));
        match rest.split_first() {
            Some((value, rest)) if is_among(word, with_value) => {
                self.options.push((word, value));
                return rest;
            }
            _ => {
                let attached = attached.map(|(name, value)| (name, value.trim_start_matches('=')));
                self.options.push(attached.or(word.split_once('=')).unwrap_or((word, "")));
            }
        }
        rest
    }

    /// The values of the options that `names` lists.
    pub fn values(&self, names: &str) -> Vec<&'a str> {
        let named = self.options.iter().filter(|(name, _)| is_among(name, names));
        named.map(|(_, value)| *value).collect()
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }

    pub fn has(&self, names: &str) -> bool {
        self.value(names).is_some()
    }
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}
