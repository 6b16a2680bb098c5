-- Accepts small requests of upserts or deletes, with distinct ids, as a transaction of its own. The
-- arrays from `authors` to `lanes` have an item for each request, and the later ones for each write.
--
-- It does so only in the plain case: each write changes its document, and nothing but the documents,
-- the jobs and the queue has to learn of that. Otherwise it changes nothing, and lists as `declined`
-- the jobs that are the reason. `results` has an item for each write.
CREATE OR REPLACE FUNCTION accept_in_one_call(
    owner uuid, of_index uuid, known_collection uuid, known_revision integer, of_kind text,
    are_deletes boolean, not_after timestamptz, default_cap bigint, awaiting_key uuid, stripes integer[],
    authors uuid[], jobs uuid[], keys text[], fingerprints bytea[], sizes integer[], lanes text[],
    writers uuid[], places integer[], ids text[], versions bigint[], hashes bytea[], bodies text[],
    OUT declined uuid[], OUT created_at timestamptz, OUT results smallint[],
    OUT needs_wake_up boolean, OUT quota_warning text
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off SET lock_timeout = '10s' AS $$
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
        declined := jobs;
        RETURN;
    END IF;
    -- The keys are locked in the order of their locks, so that two calls do not deadlock.
    IF cardinality(array_remove(keys, NULL)) > 0 THEN
        SELECT array_agg(job) INTO declined
        FROM (SELECT * FROM unnest(jobs, keys, fingerprints) AS request (job, key, fingerprint)
              WHERE key IS NOT NULL ORDER BY hashtext(key) OFFSET 0) keyed,
             take_idempotency_key(owner, key, fingerprint);
        IF declined IS NOT NULL THEN
            RETURN;
        END IF;
    END IF;
    PERFORM lock_stripes(of_index, stripes);
    created_at := running_clock();
    SELECT * INTO gate FROM read_gate(of_index, NULL, known_collection, known_revision);
    IF NOT FOUND OR gate.changed_schema IS NOT NULL OR gate.sync_under_way IS NOT NULL
        OR gate.is_asleep OR created_at > not_after
    THEN
        declined := jobs;
        RETURN;
    END IF;

    SELECT array_agg(greatest(version, source_version)) AS versions,
           array_agg(CASE WHEN are_deletes THEN deleted WHEN d.hash IS NULL THEN created
                          ELSE updated END) AS results,
           count(sent.hash) - count(d.hash) AS growth, count(d.id) = 0 AS all_are_new,
           array_agg(writer) FILTER (
               WHERE d.hash IS NOT DISTINCT FROM sent.hash OR version < source_version
                  OR gate.has_dead_letters AND (
                      SELECT true FROM dead_letters WHERE index_id = of_index AND document_id = sent.id LIMIT 1)
                  OR gate.has_erasures AND EXISTS (SELECT FROM erasure_of(of_index, sent.id))
           ) AS declined
    INTO writes
    FROM (SELECT unnest(writers) AS writer, unnest(ids) AS id, unnest(hashes) AS hash,
                 unnest(versions) AS version) sent
    LEFT JOIN LATERAL (
        SELECT id, hash, source_version FROM documents WHERE index_id = of_index AND id = sent.id LIMIT 1
    ) d ON true;
    declined := writes.declined;
    IF declined IS NOT NULL THEN
        RETURN;
    END IF;

    results := writes.results;
    WITH requests AS (
        SELECT job, author, key, fingerprint, lane, places[last - size + 1:last] AS positions,
               ids[last - size + 1:last] AS document_ids, writes.results[last - size + 1:last] AS outcomes
        FROM (SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING)::integer AS last
              FROM (SELECT unnest(jobs) AS job, unnest(keys) AS key, unnest(fingerprints) AS fingerprint,
                           unnest(authors) AS author, unnest(sizes) AS size, unnest(lanes)::lane AS lane) listed) counted
    ), queued AS (
        INSERT INTO outbox (index_id, job_id, deferred, first_position, lane, positions, document_ids, awaited_by)
        SELECT of_index, job, false, 0, lane, positions, document_ids, awaiting_key FROM requests
    )
    INSERT INTO jobs
        (id, organization_id, index_id, kind, key_id, idempotency_key, fingerprint, document_ids, results, created_at)
    SELECT job, owner, of_index, of_kind, author, key, fingerprint, document_ids, outcomes, created_at FROM requests;

    PERFORM store_documents(
        of_index, created_at, writes.all_are_new, ids, writers, places, writes.versions, hashes, bodies);
    SELECT * INTO needs_wake_up, quota_warning FROM charge(
        owner, of_index, jobs, CASE WHEN are_deletes THEN '{}' ELSE sizes END, writes.growth,
        cardinality(ids), NOT are_deletes, default_cap);
END $$;
