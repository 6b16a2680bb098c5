-- Accepts a small request of upserts or deletes, with distinct ids, as a transaction of its own.
--
-- It does so only in the plain case: each write changes its document, and nothing but the documents,
-- the job and the queue has to learn of that. In any other it changes nothing, and returns no row.
CREATE OR REPLACE FUNCTION accept_in_one_call(
    job uuid, owner uuid, of_index uuid, known_collection uuid, known_fields bigint, kind text,
    with_key text, request bytea, not_after timestamptz, default_cap bigint, lane text, stripes integer[],
    ids text[], versions bigint[], hashes bytea[], bodies text[]
) RETURNS TABLE (created_at timestamptz, results smallint[], needs_wake_up boolean, quota_warning text)
LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET lock_timeout = '15s' AS $$
DECLARE
    -- As `jobs.results` stores them.
    created constant smallint := 1;
    updated constant smallint := 2;
    deleted constant smallint := 3;
    gate record;
    writes record;
BEGIN
    -- At a stricter level, the statements after a lock would not see what its last holder committed.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN;
    END IF;
    IF with_key IS NOT NULL THEN
        PERFORM take_idempotency_key(owner, with_key, request);
        IF FOUND THEN
            RETURN;
        END IF;
    END IF;
    PERFORM lock_stripes(of_index, stripes);
    SELECT * INTO gate FROM read_gate(of_index, NULL, known_collection, known_fields);
    IF NOT FOUND OR gate.changed_schema IS NOT NULL OR gate.sync_under_way IS NOT NULL
        OR running_clock() > not_after
    THEN
        RETURN;
    END IF;

    SELECT array_agg(place) AS positions, array_agg(greatest(version, source_version)) AS versions,
           array_agg(CASE WHEN d.hash IS NULL THEN created WHEN sent.hash IS NULL THEN deleted
                          ELSE updated END) AS results,
           count(sent.hash) AS charged, count(sent.hash) - count(d.hash) AS growth,
           count(d.id) = 0 AS all_are_new,
           bool_or(d.hash IS NOT DISTINCT FROM sent.hash OR version < source_version
                   OR gate.has_dead_letters AND (
                       SELECT true FROM dead_letters WHERE index_id = of_index AND document_id = sent.id LIMIT 1)
           ) AS needs_plan
    INTO writes
    FROM (SELECT unnest(ids) AS id, unnest(hashes) AS hash, unnest(versions) AS version,
                 generate_series(0, cardinality(ids) - 1) AS place) sent
    LEFT JOIN LATERAL (
        SELECT id, hash, source_version FROM documents WHERE index_id = of_index AND id = sent.id LIMIT 1
    ) d ON true;
    IF writes.needs_plan THEN
        RETURN;
    END IF;

    results := writes.results;
    created_at := insert_job(job, owner, of_index, kind, with_key, request, ids, results);
    PERFORM store_documents(
                of_index, job, writes.all_are_new, ids, writes.positions, writes.versions, hashes, bodies),
            enqueue(of_index, job, lane, writes.positions, ids);
    SELECT * INTO needs_wake_up, quota_warning FROM charge(
        owner, of_index, job, writes.charged, writes.growth, cardinality(ids), writes.charged > 0, default_cap);
    RETURN NEXT;
END $$;
