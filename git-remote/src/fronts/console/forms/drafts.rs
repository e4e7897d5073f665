//! Keeping the fields of a form that was not carried out, and giving them back on the form's page.

use axum::http::{Uri, header::REFERER};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{ID_FIELD, SentForm, TOKEN_FIELD, once, parameter, refill::refill, with_parameter};
use crate::{
    domain::{PersonName, Result, form::Seal},
    fronts::{
        console::{addresses::page_of_form, frame::Page, paging::address},
        sign_in::local_path,
    },
    operations::forms::Forms,
};

/// The query parameter that has a draft's secret.
const PARAMETER: &str = "draft";
/// A form that is filled in from a draft has this and the draft's secret as its id, in every tab.
const ID_PREFIX: &str = "draft_";
/// No form of the console has nearly so many.
const MAX_FIELDS: usize = 100;
/// Hidden fields and buttons, which mean nothing to a person.
const NOT_TYPED: [&str; 8] = [
    "updates_digest",
    "fingerprint",
    "from",
    "seen",
    "paused",
    "confirmed",
    "until",
    "base_version",
];

#[derive(Serialize, Deserialize)]
pub(in crate::fronts::console) struct Draft {
    /// The form's address.
    action: String,
    fields: Vec<(String, String)>,
    /// The address of the page that had the form.
    page: String,
    /// Empty until the draft is found by this secret.
    #[serde(skip)]
    secret: String,
}

impl Draft {
    /// `None` if the browser says that another origin sent the form, since that text is not the person's.
    pub(super) fn of(form: &SentForm) -> Option<Self> {
        let sender = form.head.headers.get("sec-fetch-site");
        let fields = form.fields().into_owned().take(MAX_FIELDS);
        let fields = fields.filter(|(name, _)| ![TOKEN_FIELD, ID_FIELD].contains(&name.as_str()));
        let referer = form.head.headers.get(REFERER).and_then(|it| it.to_str().ok());
        let page = page_of_form(form.path(), referer.and_then(without_draft));
        let (action, fields) = (form.path().to_owned(), fields.collect());
        let draft = Self { action, fields, page, secret: String::new() };
        sender.is_none_or(|site| site == "same-origin").then_some(draft)
    }

    /// Gives the address at which the form's page opens with the draft.
    pub(super) async fn keep(&self, forms: &Forms, by: &PersonName) -> Result<String> {
        let secret = forms.keep_draft(by, self).await?;
        Ok(secret
            .map_or(self.page.clone(), |secret| with_parameter(&self.page, PARAMETER, &secret)))
    }

    /// Deletes the draft that a form was filled in from. The form's answer takes its place: a result, a
    /// refusal that has the fields, or a new draft.
    pub(super) async fn spend(forms: &Forms, by: &PersonName, form: &SentForm) -> Result<()> {
        match form.field(ID_FIELD).as_deref().and_then(|id| id.strip_prefix(ID_PREFIX)) {
            Some(secret) => forms.delete_draft(by, &Seal::new(secret)).await,
            None => Ok(()),
        }
    }

    /// The draft that an address names, if it is this person's and is still kept.
    pub async fn find(forms: &Forms, by: &PersonName, page: &Uri) -> Result<Option<Self>> {
        let Some(secret) = parameter(page, PARAMETER) else { return Ok(None) };
        Ok(forms.open(by, &Seal::new(&secret)).await?.map(|draft| Self { secret, ..draft }))
    }

    /// The label and text of each field that is worth showing to a person.
    pub fn typed(&self) -> Vec<(String, String)> {
        let is_typed = |(name, value): &&(String, String)| {
            !value.trim().is_empty() && !NOT_TYPED.contains(&name.as_str())
        };
        let shown = self.fields.iter().filter(is_typed);
        shown.map(|(name, value)| (name.replace('_', " "), value.clone())).collect()
    }

    /// Fills in the page's form. If that form has changed or gone, the text is shown above the page.
    pub(super) fn give_back(&self, page: &mut Page) {
        let id = (ID_FIELD.to_owned(), format!("{ID_PREFIX}{}", self.secret));
        let advice = match refill(&page.body, &self.action, &[&self.fields[..], &[id]].concat()) {
            Some(body) => {
                page.body = body;
                "It is filled in again on this page. Check it, and send it again."
            }
            None => {
                page.typed = self.typed();
                "Look at this page as it is now, and try again if you still need to."
            }
        };
        page.notice = Some(format!("Nothing was recorded from the form that you sent. {advice}"));
    }
}

/// The path and query of a page's address, without the secret of an earlier draft or the time of a repeat.
fn without_draft(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let query = url.query_pairs().filter(|(name, _)| name != PARAMETER && name != once::PARAMETER);
    let query = Vec::from_iter(query);
    let query = Vec::from_iter(query.iter().map(|(name, value)| (&**name, &**value)));
    let page = address(url.path(), &query);
    (local_path(Some(&page)) == page).then_some(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_leads_back_only_to_a_page_of_this_site() {
        let page = without_draft("https://gateway/pushes/1?draft=old&view=split");
        assert_eq!(page.unwrap(), "/pushes/1?view=split");
        assert_eq!(
            ["https://gateway//elsewhere", "data:x", ""].map(without_draft),
            [None, None, None]
        );
    }
}
