-- Locks an idempotency key until the transaction ends, so that a duplicate of this request waits
-- for it. Returns a row if an earlier request has used the key.
CREATE OR REPLACE FUNCTION take_idempotency_key(owner uuid, with_key text, request bytea)
RETURNS TABLE (subject uuid, same_request boolean) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(uuid_hash(owner), hashtext(with_key));
    RETURN QUERY
    SELECT id, fingerprint = request FROM jobs
    WHERE organization_id = owner AND idempotency_key = with_key
    UNION ALL
    SELECT id, fingerprint = request FROM jobs
    WHERE organization_id = owner AND idempotency_key = erased_key(with_key)
    UNION ALL
    SELECT k.subject, fingerprint = request FROM idempotency_keys k
    WHERE organization_id = owner AND key = with_key
    ORDER BY 2 DESC LIMIT 1;
END $$;

-- Whether a sync still takes pages and a commit.
CREATE OR REPLACE FUNCTION is_open(s syncs) RETURNS boolean
LANGUAGE sql STABLE AS 'SELECT s.ended_at IS NULL AND s.job_id IS NULL AND s.expires_at > clock()';

-- Reads, under a request's document locks, what may have changed since the request looked its index
-- up: `Gate` in the code. Returns no row if the index has been deleted.
CREATE OR REPLACE FUNCTION read_gate(
    of_index uuid, page_of uuid, known_collection uuid, known_revision integer
) RETURNS TABLE (
    has_dead_letters boolean, sync_under_way uuid, named_sync_is_open boolean, changed_schema text,
    live_collection uuid, revision integer, collection_in_doubt boolean, is_asleep boolean,
    has_erasures boolean, now timestamptz
) LANGUAGE plpgsql ROWS 1 SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT EXISTS (SELECT FROM dead_letters WHERE index_id = of_index),
           (SELECT id FROM syncs WHERE index_id = of_index AND ended_at IS NULL),
           (SELECT is_open(s) FROM syncs s WHERE id = page_of AND index_id = of_index),
           CASE WHEN live.id <> known_collection OR live.revision <> known_revision THEN live.schema END,
           live.id, live.revision,
           live.health = 'lost' OR live.audit_held OR live.health <> 'asleep' AND EXISTS (
               SELECT FROM runs WHERE index_id = of_index AND ended_at IS NULL AND suspects_loss),
           live.health = 'asleep'
               AND NOT EXISTS (SELECT FROM collections WHERE index_id = of_index AND state = 'building'),
           i.has_erasures, running_clock()
    FROM collections live, indexes i
    WHERE live.index_id = of_index AND live.state = 'live' AND i.id = of_index AND i.deleted_at IS NULL;
END $$;
