-- Which fields of Penstock's own a collection's records have: `Layout` in the code. Collections
-- that exist keep the first, and the chores reindex them.
ALTER TABLE collections
    ADD layout smallint NOT NULL DEFAULT 1,
    -- When the chores last started a reindex to replace this collection with one of a newer layout.
    ADD upgrade_started_at timestamptz;
ALTER TABLE collections ALTER layout SET DEFAULT 2;
CREATE INDEX collections_by_layout ON collections (layout) WHERE state = 'live';

-- A worker that knows no layouts would fill a new collection in the first one. It may keep its
-- connection for some minutes after this step, so it must find no function to claim an index with.
ALTER FUNCTION claim_index RENAME TO claim_due_index;

CREATE OR REPLACE VIEW open_indexes AS
SELECT i.id AS index_id, i.organization_id, i.slug, i.created_at, i.deleted_at,
       (SELECT short_id FROM organizations WHERE id = i.organization_id) || '_' || i.slug AS alias,
       c.id AS collection_id, c.version, c.fields, c.health, c.unapplied, c.layout,
       -- New fields whose digests some of the collection's records still lack.
       ARRAY(SELECT json_array_elements_text(state::json -> 'fields') FROM runs
             WHERE index_id = i.id AND ended_at IS NULL AND kind = 'refresh') AS refreshing
FROM indexes i,
LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'live' LIMIT 1) c;

ALTER TABLE plans ADD monthly_embeddings bigint CHECK (monthly_embeddings >= 0);

-- Texts embedded, for documents and for searches. Apart from `usage`, so that a search never waits
-- for a write to commit.
CREATE TABLE embedding_usage (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    month           date NOT NULL,
    texts           bigint NOT NULL CHECK (texts >= 0),
    PRIMARY KEY (organization_id, month)
) WITH (fillfactor = 50);

-- Counts as many of `wanted` texts as the plan has room for, or none if that is under `fewest`, and
-- returns how many it counted.
CREATE FUNCTION reserve_embeddings(payer uuid, wanted bigint, fewest bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    used bigint;
    granted bigint;
BEGIN
    -- Locks the month's row, so each reservation sees all those before it.
    INSERT INTO embedding_usage AS u SELECT id, this_month(), 0 FROM organizations WHERE id = payer
    ON CONFLICT (organization_id, month) DO UPDATE SET texts = u.texts
    RETURNING u.texts INTO used;
    granted := least(wanted, (
        SELECT p.monthly_embeddings - used FROM organizations o JOIN plans p ON p.name = o.plan
        WHERE o.id = payer));
    IF granted < fewest THEN
        RETURN 0;
    END IF;
    UPDATE embedding_usage SET texts = texts + granted
    WHERE organization_id = payer AND month = this_month();
    RETURN granted;
END $$;
