//! Webhooks and Slack.

mod bypasses;
pub(crate) mod server;
mod slack;
mod slack_stand_in;
mod webhooks;

use tests::*;

#[test]
fn notifications_that_are_half_set_up_stop_the_start() {
    let url = ("VAUBAAN_WEBHOOK_URL", "http://127.0.0.1:1/private-path");
    for (settings, cause) in [
        (&[url][..], "needs VAUBAAN_WEBHOOK_SECRET"),
        (&[url, ("VAUBAAN_WEBHOOK_SECRET", "whsec_private")], "24 to 64 bytes"),
        (&[("VAUBAAN_SLACK_CHANNEL", "#pushes")], "VAUBAAN_SLACK_BOT_TOKEN"),
    ] {
        let world = settings
            .iter()
            .fold(World::builder(), |world, (name, value)| world.env(name, value))
            .prepare();
        world.gateway.try_start().unwrap_err().says(cause).never_says("private");
    }
}
