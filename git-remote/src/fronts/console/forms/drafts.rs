//! Keeping the fields of a form that was not carried out, and giving them back on the form's page.

use axum::http::Uri;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::{ID_FIELD, SentForm, TOKEN_FIELD, refill::refill};
use crate::{
    domain::{PersonName, Result, form::Seal},
    fronts::console::{addresses::page_of, frame::Page, paging::address},
    operations::forms::Forms,
};

/// The query parameter that has a draft's secret.
const PARAMETER: &str = "draft";
/// No form of the console has nearly so many.
const MAX_FIELDS: usize = 100;

#[derive(Serialize, Deserialize)]
pub(in crate::fronts::console) struct Draft {
    /// The form's address.
    action: String,
    fields: Vec<(String, String)>,
}

impl Draft {
    /// `None` if the browser says that another origin sent the form, since that text is not the person's.
    pub(super) fn of(form: &SentForm) -> Option<Self> {
        let sender = form.head.headers.get("sec-fetch-site");
        let fields = form.fields().into_owned().take(MAX_FIELDS);
        let fields = fields.filter(|(name, _)| ![TOKEN_FIELD, ID_FIELD].contains(&name.as_str()));
        let draft = Self { action: form.path().to_owned(), fields: fields.collect() };
        sender.is_none_or(|site| site == "same-origin").then_some(draft)
    }

    /// Gives the address at which the form's page opens with the draft.
    pub(super) async fn keep(&self, forms: &Forms, by: &PersonName) -> Result<String> {
        let secret = forms.keep_draft(by, self).await?.unwrap_or_default();
        Ok(address(&page_of(&self.action), &[(PARAMETER, &secret)]))
    }

    /// The draft that an address names, if it is this person's and is still kept.
    pub async fn find(forms: &Forms, by: &PersonName, page: &Uri) -> Result<Option<Self>> {
        let mut query = form_urlencoded::parse(page.query().unwrap_or_default().as_bytes());
        match query.find(|(name, _)| name == PARAMETER) {
            Some((_, secret)) => forms.open(by, &Seal::new(secret)).await,
            None => Ok(None),
        }
    }

    /// The label and text of each field that is worth showing to a person.
    pub fn typed(&self) -> Vec<(String, String)> {
        let shown = self.fields.iter().filter(|(name, value)| {
            !value.trim().is_empty()
                && !name.ends_with("digest")
                && value != "true"
                && value != "false"
        });
        shown.map(|(name, value)| (name.replace('_', " "), value.clone())).collect()
    }

    /// Fills in the page's form. If that form has changed or gone, the text is shown above the page.
    pub(super) fn give_back(&self, page: &mut Page) {
        let advice = match refill(&page.body, &self.action, &self.fields) {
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
