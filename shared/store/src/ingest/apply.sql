-- Copies into `history` the states of documents that these jobs are about to replace. The arrays have an
-- item for each document, and a job is null if the content stays. The caller holds the documents' locks.
CREATE OR REPLACE FUNCTION keep_history(of_index uuid, at timestamptz, ids text[], jobs uuid[])
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- An undo or a restore that is under way would take a missing state for a document that did not exist.
    IF (SELECT history_seconds FROM indexes WHERE id = of_index) = 0 AND history_needed_from(of_index) IS NULL THEN
        RETURN;
    END IF;
    WITH kept AS (
        INSERT INTO history (index_id, replaced_at, replaced_by, document_id, written_at, written_by, hash, body)
        SELECT of_index, at, sent.job, sent.id, d.*
        FROM (SELECT unnest(ids) AS id, unnest(jobs) AS job) sent, LATERAL (
            SELECT coalesce(changed_at, updated_at), job_id, hash, body FROM documents
            WHERE index_id = of_index AND id = sent.id AND body IS NOT NULL LIMIT 1
        ) d
        WHERE sent.job IS NOT NULL
        RETURNING history_size(body) AS bytes
    )
    -- The stripe is that of the first document's lock, so no other write can be changing this row.
    INSERT INTO history_sizes AS s (index_id, stripe, bytes)
    SELECT of_index, get_byte(sha256(convert_to(ids[1], 'UTF8')), 0) % 16, sum(bytes) FROM kept HAVING count(*) > 0
    ON CONFLICT (index_id, stripe) DO UPDATE SET bytes = s.bytes + excluded.bytes;
END $$;

-- Stores new states of documents, whose locks the caller holds. The arrays have an item for each
-- document. The job and the position are those of the write which changed the content, and are null
-- if only the source version has moved. All of a transaction's writes have one time, which is taken under
-- those locks, so that a restore cannot cut between them.
CREATE OR REPLACE FUNCTION store_documents(
    of_index uuid, at timestamptz, all_are_new boolean, ids text[], jobs uuid[], positions integer[],
    versions bigint[], hashes bytea[], bodies text[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- The locks keep others from adding these ids, and a plain insert costs a third less.
    IF all_are_new THEN
        INSERT INTO documents
            (index_id, updated_at, forgettable_at, id, job_id, position, source_version, hash, body)
        SELECT of_index, at, CASE WHEN hash IS NULL AND version IS NULL THEN at END, *
        FROM (SELECT unnest(ids), unnest(jobs), unnest(positions), unnest(versions) AS version,
                     unnest(hashes) AS hash, unnest(bodies)) states;
        RETURN;
    END IF;
    PERFORM keep_history(of_index, at, ids, jobs);
    INSERT INTO documents AS d
        (index_id, updated_at, forgettable_at, id, job_id, position, source_version, hash, body)
    SELECT of_index, at, CASE WHEN hash IS NULL AND version IS NULL THEN at END, *
    FROM (SELECT unnest(ids), unnest(jobs), unnest(positions), unnest(versions) AS version,
                 unnest(hashes) AS hash, unnest(bodies)) states
    ON CONFLICT (index_id, id) DO UPDATE SET
        source_version = excluded.source_version,
        forgettable_at = excluded.forgettable_at,
        hash = excluded.hash,
        body = CASE WHEN excluded.position IS NULL THEN d.body ELSE excluded.body END,
        job_id = coalesce(excluded.job_id, d.job_id),
        position = coalesce(excluded.position, d.position),
        changed_at = CASE WHEN excluded.position IS NULL THEN coalesce(d.changed_at, d.updated_at) END,
        updated_at = excluded.updated_at;
END $$;
