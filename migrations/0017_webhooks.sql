-- An endpoint. It has a lease of its own, so that no worker holds an index while it waits for an answer.
CREATE TABLE webhooks (
    id              uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations,
    url             text NOT NULL,
    events          text[] NOT NULL,
    -- Kept as it is, since each call is signed with it.
    secret          text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    -- A deleted webhook keeps its row, with no URL, events or secret, until its deliveries have gone.
    deleted_at      timestamptz,
    token           uuid,
    -- While held, the lease's expiry; otherwise the end of any backoff.
    available_at    timestamptz NOT NULL DEFAULT '-infinity',
    last_turn_at    timestamptz NOT NULL DEFAULT '-infinity',
    -- How many turns in a row have delivered nothing.
    failures        integer NOT NULL DEFAULT 0,
    last_error      text
) WITH (fillfactor = 50);
CREATE INDEX webhooks_by_organization ON webhooks (organization_id);
CREATE INDEX webhooks_deleted ON webhooks (id) WHERE deleted_at IS NOT NULL;

-- One event for one webhook. It has no foreign key, which would make each event lock its webhook.
CREATE TABLE deliveries (
    webhook_id      uuid NOT NULL,
    number          bigint GENERATED ALWAYS AS IDENTITY,
    id              uuid NOT NULL DEFAULT gen_random_uuid(),
    created_at      timestamptz NOT NULL DEFAULT clock(),
    -- Null once it has been delivered or given up.
    due_at          timestamptz DEFAULT clock(),
    attempts        integer NOT NULL DEFAULT 0,
    last_attempt_at timestamptz,
    response_status integer,
    error           text,
    event_type      text NOT NULL,
    data            text NOT NULL,
    -- Names a condition that lasts, such as one month's quota, so that it is announced once.
    occasion        text,
    PRIMARY KEY (webhook_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX deliveries_due ON deliveries (webhook_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_by_age ON deliveries ((due_at IS NULL), (occasion IS NULL), created_at);
CREATE UNIQUE INDEX deliveries_by_occasion ON deliveries (webhook_id, event_type, occasion)
    WHERE occasion IS NOT NULL;

-- Since when its writes have been behind without a break, if a webhook has been told of that.
ALTER TABLE indexes ADD behind_since timestamptz;
CREATE INDEX indexes_behind ON indexes (id) WHERE behind_since IS NOT NULL;
