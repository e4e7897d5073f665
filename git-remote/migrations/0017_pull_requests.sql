-- Policies gain `tools`, and pushes gain the branch of an inherited pull request.

-- The pull requests that the gateway opened for a mission. Only that mission's tools may write to one.
CREATE TABLE pull_requests (
    repository TEXT NOT NULL,
    number BIGINT NOT NULL,
    mission TEXT NOT NULL,
    -- The full name of its head branch.
    branch TEXT NOT NULL,
    -- JSON: the warnings that the gateway has put in its description.
    warnings TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    PRIMARY KEY (repository, number)
);
