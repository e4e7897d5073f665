//! Lists of groups as people type them: with commas between the groups, and also inside LDAP's names.

/// The items of a comma-separated list. A distinguished name, such as `cn=dba,ou=groups,dc=example`, is one.
pub(crate) fn split(list: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for piece in list.split(',') {
        match items.last_mut() {
            Some(name) if continues(name, piece) => *name += &format!(",{piece}"),
            _ => items.push(piece.to_owned()),
        }
    }
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

/// Whether `piece` is the next component of the distinguished name `name`, or follows an escaped comma in it.
fn continues(name: &str, piece: &str) -> bool {
    let last = name.rsplit(',').next().unwrap_or_default();
    // A name runs from its entry up to its directory's root, so an entry after a root starts another.
    let goes_on = is_root(piece) || (is_entry(piece) && !is_root(last));
    is_entry(name) && (goes_on || name.ends_with('\\'))
}

fn is_entry(component: &str) -> bool {
    has_type(component, &["cn", "ou", "uid"])
}

fn is_root(component: &str) -> bool {
    has_type(component, &["dc", "o", "l", "st", "c"])
}

fn has_type(component: &str, types: &[&str]) -> bool {
    let written = component.split_once('=').map(|(written, _)| written.trim().to_lowercase());
    written.is_some_and(|written| types.contains(&written.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_distinguished_name_keeps_its_commas() {
        for items in [
            &["staff", "Site Reliability", "team=a", "team=b"][..],
            &["staff", "cn=dba,ou=groups,dc=example,dc=com", "ops"],
            &["CN=DBA, CN=Users, DC=example", r"CN=Ops\, Europe,O=Example,C=DE"],
        ] {
            assert_eq!(split(&items.join(",")), items);
            assert_eq!(split(&format!(" {}, ", items.join(", "))), items);
        }
    }
}
