//! In a fuzzing build no request leaves the process: the fuzz target supplies each answer.

use std::sync::OnceLock;

use crate::Client;

static NEXT_ANSWER: OnceLock<fn() -> reqwest::Response> = OnceLock::new();

/// Has `next_answer` answer every request, and ends any pause that an earlier input's answers asked of `client`.
pub fn start(client: &Client, next_answer: fn() -> reqwest::Response) {
    NEXT_ANSWER.get_or_init(|| next_answer);
    client.0.http.forget_credential();
}

/// Takes the place of a request that would be sent.
pub(crate) struct Unsent(pub reqwest::RequestBuilder);

impl Unsent {
    pub async fn send(self) -> reqwest::Result<reqwest::Response> {
        self.0.build()?;
        Ok(NEXT_ANSWER.get().expect("the fuzz target has called `start`")())
    }
}
