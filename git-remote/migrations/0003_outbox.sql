-- Notifications that have not been delivered yet.
CREATE TABLE outbox (
    seq BIGINT PRIMARY KEY,
    -- The same on every try.
    id TEXT NOT NULL UNIQUE,
    push TEXT NOT NULL,
    -- `webhook` or `slack`.
    medium TEXT NOT NULL,
    -- The Slack channel. Empty for the webhook, whose address is a secret setting.
    channel TEXT NOT NULL,
    -- The webhook's payload. Empty for Slack, whose card shows the push as it is when sent.
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    tries BIGINT NOT NULL,
    -- The next try, or the end of the present try's lease.
    due_at BIGINT NOT NULL
);
CREATE INDEX outbox_in_order ON outbox (push, medium, channel, seq);
CREATE INDEX outbox_due ON outbox (medium, due_at, seq);

-- The cards of pushes whose outcome Slack has yet to show.
CREATE TABLE slack_cards (
    push TEXT NOT NULL,
    channel TEXT NOT NULL,
    -- Where Slack put the message. NULL until it is posted.
    posted TEXT,
    PRIMARY KEY (push, channel)
);
