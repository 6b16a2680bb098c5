-- The idempotency keys of requests that make no job of their own, and so cannot keep the key there.
CREATE TABLE idempotency_keys (
    organization_id uuid NOT NULL REFERENCES organizations ON DELETE CASCADE,
    key             text COLLATE "C" NOT NULL,
    fingerprint     bytea NOT NULL,
    -- What the request made or joined: an index, a sync or another request's job.
    subject         uuid NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT clock(),
    PRIMARY KEY (organization_id, key)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

-- The fingerprint is the one that the API gives a request to open a sync.
INSERT INTO idempotency_keys (organization_id, key, fingerprint, subject, created_at)
SELECT organization_id, idempotency_key,
       sha256(convert_to('open a sync of idx_' || replace(index_id::text, '-', ''), 'UTF8')),
       id, created_at
FROM syncs WHERE idempotency_key IS NOT NULL AND ended_at IS NULL
ON CONFLICT DO NOTHING;
ALTER TABLE syncs DROP COLUMN idempotency_key;

-- Locks an idempotency key until the transaction ends, so that a twin request waits for this one.
-- Returns a row if an earlier request has used the key.
CREATE FUNCTION take_idempotency_key(owner uuid, with_key text, request bytea)
RETURNS TABLE (earlier uuid, same_request boolean) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(uuid_hash(owner), hashtext(with_key));
    RETURN QUERY
    SELECT id, fingerprint = request FROM jobs
    WHERE organization_id = owner AND idempotency_key = with_key
    UNION ALL
    SELECT subject, fingerprint = request FROM idempotency_keys
    WHERE organization_id = owner AND key = with_key
    ORDER BY 2 DESC LIMIT 1;
END $$;

-- Why the run's last step failed. Null once a step has succeeded.
ALTER TABLE runs ADD COLUMN last_error text;
-- Set on an audit when a read has missed the live collection, until the audit has looked for itself.
ALTER TABLE runs ADD COLUMN suspects_loss boolean NOT NULL DEFAULT false;

-- The last audit found so many documents that PostgreSQL lacks that it changed nothing.
ALTER TABLE collections ADD COLUMN audit_held boolean NOT NULL DEFAULT false;
CREATE INDEX collections_audit_held ON collections (index_id) WHERE audit_held AND state = 'live';

-- Documents that blocked a reindex are sound under the live schema, so they belong to that job alone.
UPDATE failures SET open = false
WHERE open AND operation IS NULL AND job_id IN (SELECT job_id FROM runs);

-- What the month's free writes have stored: failures, and versions of ids that were never stored.
ALTER TABLE usage ADD COLUMN free_bytes bigint NOT NULL DEFAULT 0;

-- What a request that makes a job does first: it takes its idempotency key and its document locks,
-- and then reads what may have changed since it opened the index. No row if the index is deleted.
DROP FUNCTION pass_gate;
CREATE FUNCTION pass_gate(
    owner uuid, of_index uuid, stripes integer[], with_key text, request bytea, page_of uuid,
    opened_collection uuid, opened_fields integer
) RETURNS TABLE (
    earlier uuid, same_request boolean, has_failures boolean, sync uuid, page_is_welcome boolean,
    changed_fields text, collection_in_doubt boolean
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
BEGIN
    IF with_key IS NOT NULL THEN
        SELECT * INTO earlier, same_request FROM take_idempotency_key(owner, with_key, request);
    END IF;
    PERFORM lock_documents(of_index, stripes);
    RETURN QUERY
    SELECT earlier, same_request,
           EXISTS (SELECT FROM failures WHERE index_id = of_index AND open),
           (SELECT id FROM syncs WHERE index_id = of_index AND ended_at IS NULL),
           (SELECT is_open(s) FROM syncs s WHERE id = page_of AND index_id = of_index),
           -- A collection's fields are only ever added to, so their number tells a change.
           CASE WHEN live.id <> opened_collection
                  OR json_array_length(live.fields::json) <> opened_fields THEN live.fields END,
           live.health = 'lost' OR live.audit_held OR EXISTS (
               SELECT FROM runs WHERE index_id = of_index AND ended_at IS NULL AND suspects_loss)
    FROM collections live
    WHERE live.index_id = of_index AND live.state = 'live'
      AND (SELECT deleted_at IS NULL FROM indexes WHERE id = of_index);
END $$;
