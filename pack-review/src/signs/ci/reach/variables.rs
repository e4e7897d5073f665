//! The variables of a shell, each with the values that it may have.

use std::{collections::BTreeMap, rc::Rc};

use crate::signs::ci::{
    files::Budget,
    text::{Choices, distinct, unknown},
};

/// Separates the items of an array, and the words that an unquoted value falls into.
pub(super) const SEPARATOR: &str = "\0";

#[derive(Clone, Default, Hash)]
pub(super) struct Variables(Rc<BTreeMap<String, Rc<[String]>>>);

impl Variables {
    pub fn get(&self, name: &str) -> Option<Choices> {
        self.0.get(name).map(|values| values.to_vec())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn get_or_unknown(&self, name: &str) -> Choices {
        self.get(name).unwrap_or_else(unknown)
    }

    pub fn set(&mut self, name: &str, values: Choices, budget: &Budget) {
        if Rc::strong_count(&self.0) > 1 {
            budget.spend(self.0.len() * 8);
        }
        Rc::make_mut(&mut self.0).insert(name.to_owned(), values.into());
    }

    /// Sets `$@`, from which `$1` and the others are read.
    pub fn set_arguments(&mut self, arguments: &[String], budget: &Budget) {
        self.set("@", vec![arguments.join(SEPARATOR)], budget);
    }

    /// Adds the values that the variables have in `other`.
    pub fn merge(&mut self, other: &Self, budget: &Budget) {
        if Rc::ptr_eq(&self.0, &other.0) || !budget.spend(other.0.len() * 8) {
            return;
        }
        for (name, values) in other.0.iter() {
            if self.0.get(name).is_some_and(|own| Rc::ptr_eq(own, values)) {
                continue;
            }
            let both = [self.get(name).unwrap_or_default(), values.to_vec()].concat();
            if both.iter().all(|value| budget.spend(value.len())) {
                self.set(name, distinct(both), budget);
            }
        }
    }

    /// About how many bytes the variables take.
    pub fn size(&self) -> usize {
        self.0.values().flat_map(|values| values.iter()).map(|value| 8 + value.len()).sum()
    }
}
