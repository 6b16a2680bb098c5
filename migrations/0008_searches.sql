-- Which fields of Penstock's own a collection's records have: `Layout` in the code. Collections
-- that exist keep the first, and the chores reindex them.
ALTER TABLE collections
    ADD layout smallint NOT NULL DEFAULT 1,
    -- When the chores last started a reindex to replace this collection with one of a newer layout.
    ADD upgrade_started_at timestamptz;
ALTER TABLE collections ALTER layout SET DEFAULT 2;
CREATE INDEX collections_by_layout ON collections (layout) WHERE state = 'live';

-- A reindex removes whatever PostgreSQL lacks, so the chores start one only after an audit has
-- found little of that. Every index is audited first.
ALTER TABLE collections ADD passed_survey boolean NOT NULL DEFAULT false;
UPDATE indexes SET audited_at = '-infinity';

CREATE OR REPLACE VIEW open_indexes AS
SELECT i.id AS index_id, i.organization_id, i.slug, i.created_at, i.deleted_at,
       (SELECT short_id FROM organizations WHERE id = i.organization_id) || '_' || i.slug AS alias,
       c.id AS collection_id, c.version, c.fields, c.health, c.unapplied, c.layout,
       -- New fields whose digests some of the collection's records still lack.
       ARRAY(SELECT json_array_elements_text(state::json -> 'fields') FROM runs
             WHERE index_id = i.id AND ended_at IS NULL AND kind = 'refresh') AS refreshing
FROM indexes i,
LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'live' LIMIT 1) c;

ALTER TABLE leases ADD run_had_last_turn boolean NOT NULL DEFAULT false;

-- A worker that knows no layouts would fill a new collection in the first one. It may keep its
-- connection for some minutes after this step, so it must find no function to claim an index with.
DROP FUNCTION claim_index;

-- Takes the due index whose organization, and then itself, has waited longest for a turn. Whatever a
-- previous holder left in flight becomes repairs.
--
-- Runs and writes take turns: a run gets this one if no write has been due for longer, or if the
-- writes have had a turn since the run fell due. A lost index only works on its rebuild.
CREATE FUNCTION claim_due_index(worker text, new_token uuid, seconds float8, repair_seconds float8)
RETURNS TABLE (
    index_id uuid, organization_id uuid, slug text, alias text, collection_id uuid, fields text,
    health text, unapplied integer, layout smallint, refreshing text[], deleted boolean,
    outages integer, row_limit integer, backlog bigint, building boolean,
    run_job uuid, run_collection uuid, run_state text, run_revision integer
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
#variable_conflict use_column
DECLARE
    due record;
    lease leases;
    run record;
BEGIN
    FOR due IN
        SELECT t.index_id, t.organization_id, t.due_at, t.backlog FROM tallies t,
        LATERAL (SELECT last_turn_at FROM leases
                 WHERE index_id = t.index_id AND available_at <= clock() LIMIT 1) l
        WHERE t.due_at <= clock()
        ORDER BY (SELECT last_turn_at FROM organizations WHERE id = t.organization_id), l.last_turn_at
    LOOP
        SELECT * INTO lease FROM leases
        WHERE index_id = due.index_id AND available_at <= clock() FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;

        SELECT r.job_id, r.collection_id, r.state, r.revision INTO run FROM runs r
        WHERE r.index_id = due.index_id AND r.ended_at IS NULL
          AND CASE WHEN EXISTS (SELECT FROM collections
                                WHERE index_id = due.index_id AND state = 'live' AND health = 'lost')
                   THEN r.due_at <= clock()
                        AND (SELECT state = 'building' FROM collections WHERE id = r.collection_id)
                   ELSE r.due_at <= due.due_at
                        OR r.due_at <= lease.last_turn_at AND NOT lease.run_had_last_turn END
        ORDER BY r.due_at LIMIT 1;

        UPDATE leases SET locked_by = worker, token = new_token, in_flight = '{}',
                          last_turn_at = clock(), run_had_last_turn = run.job_id IS NOT NULL,
                          available_at = clock() + seconds * interval '1 second'
        WHERE index_id = due.index_id;
        IF lease.in_flight <> '{}' THEN
            PERFORM queue_repairs(due.index_id, new_token, lease.in_flight, repair_seconds);
        END IF;
        UPDATE organizations SET last_turn_at = clock() WHERE id = due.organization_id;

        RETURN QUERY
        SELECT i.index_id, i.organization_id, i.slug, i.alias, i.collection_id, i.fields, i.health,
               i.unapplied, i.layout, i.refreshing, i.deleted_at IS NOT NULL, lease.outages,
               lease.row_limit, due.backlog,
               EXISTS (SELECT FROM collections WHERE index_id = i.index_id AND state = 'building'),
               run.job_id, run.collection_id, run.state, run.revision
        FROM open_indexes i
        WHERE i.index_id = due.index_id;
        RETURN;
    END LOOP;
END $$;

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
