-- Stores new states of documents, whose locks the caller holds. The arrays have an item for each
-- document. The job and the position are those of the write which changed the content, and are null
-- if only the source version has moved.
CREATE OR REPLACE FUNCTION store_documents(
    of_index uuid, all_are_new boolean, ids text[], jobs uuid[], positions integer[], versions bigint[],
    hashes bytea[], bodies text[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    at timestamptz := running_clock();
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
        updated_at = excluded.updated_at;
END $$;
