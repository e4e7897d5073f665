//! Webhooks and Slack.
