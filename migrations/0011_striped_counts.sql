-- Splits an index's counts and an organization's usage into stripes, so that requests which run at
-- the same time change different rows. A count is the sum of its rows. Requests are charged to the
-- stripes 1 to 16. The worker's counts and the allowance for free writes are in stripe 0.

ALTER TABLE index_state RENAME TO index_counts;
ALTER TABLE index_counts
    ADD stripe smallint NOT NULL DEFAULT 0,
    DROP CONSTRAINT index_state_pkey,
    ADD PRIMARY KEY (index_id, stripe),
    -- One stripe can be negative, as when the worker settles what another has counted.
    DROP CONSTRAINT tallies_documents_check,
    DROP CONSTRAINT tallies_backlog_check,
    DROP has_backlog,
    -- An index on `backlog` itself would be rewritten by every write.
    ADD has_backlog boolean GENERATED ALWAYS AS (backlog <> 0) STORED;
CREATE INDEX index_counts_with_backlog ON index_counts (organization_id) WHERE has_backlog;

ALTER TABLE usage
    ADD stripe smallint NOT NULL DEFAULT 0,
    DROP CONSTRAINT usage_pkey,
    ADD PRIMARY KEY (organization_id, month, stripe);

-- Compressing a large request's ids takes longer than writing them.
ALTER TABLE jobs ALTER document_ids SET STORAGE EXTERNAL;

DROP FUNCTION IF EXISTS
    charge(uuid, uuid, bigint, bigint, bigint, bigint), enter_gate, lock_documents, request_turn;
