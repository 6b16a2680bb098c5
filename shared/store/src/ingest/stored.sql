-- Finds the documents that have these hashes and source versions already, and that Typesense is known
-- to hold. Returns their places in the arrays, from 0, and the sync that was under way at that moment.
-- A null hash matches nothing, and a null version matches any.
--
-- LIMIT 1 forces one probe for each id. As a join, the plan turns quadratic on a search index that is
-- newer than the table's statistics.
CREATE OR REPLACE FUNCTION find_unchanged(
    of_index uuid, ids text[], hashes bytea[], versions bigint[], OUT places integer[], OUT sync uuid
) LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH matching AS MATERIALIZED (
        SELECT place, sent.id, d.job_id
        FROM (SELECT unnest(ids) AS id, unnest(hashes) AS hash, unnest(versions) AS version,
                     generate_series(0, cardinality(ids) - 1) AS place) sent,
        LATERAL (SELECT hash, source_version, job_id FROM documents
                 WHERE index_id = of_index AND id = sent.id AND sent.hash IS NOT NULL LIMIT 1) d
        WHERE d.hash = sent.hash AND (version IS NULL OR version = source_version)
    )
    SELECT array_agg(place), (SELECT id FROM syncs WHERE index_id = of_index AND ended_at IS NULL)
    INTO places, sync FROM matching
    WHERE job_id NOT IN (
            SELECT job FROM (SELECT DISTINCT job_id AS job FROM matching OFFSET 0) writers
            WHERE (SELECT true FROM outbox WHERE job_id = job LIMIT 1))
      AND (NOT EXISTS (SELECT FROM dead_letters WHERE index_id = of_index) OR (
            SELECT true FROM dead_letters WHERE index_id = of_index AND document_id = matching.id LIMIT 1
          ) IS NULL);
END $$;

-- Takes a request's document locks, and returns what is stored under its ids. The first row lists the
-- unchanged documents, which are found without holding the locks. Each later row is the state of
-- another document, unless nothing is stored under its id.
CREATE OR REPLACE FUNCTION lock_and_read(
    of_index uuid, stripes integer[], ids text[], hashes bytea[], versions bigint[], with_bodies boolean[],
    most_bytes bigint
) RETURNS TABLE (
    unchanged integer[], id text, hash bytea, source_version bigint, unprojected boolean,
    over_limit boolean, body text
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    same integer[];
    earlier_sync uuid;
    sync syncs;
BEGIN
    IF cardinality(array_remove(hashes, NULL)) > 0 THEN
        -- Waits for the writes in progress, whose callers may have given up and sent this request
        -- since. Leaving the block by an error gives the locks back.
        BEGIN
            PERFORM lock_stripes(of_index, stripes);
            RAISE 'the writes in progress have ended' USING ERRCODE = 'PS005';
        EXCEPTION WHEN SQLSTATE 'PS005' THEN
        END;
        SELECT * INTO same, earlier_sync FROM find_unchanged(of_index, ids, hashes, versions);
    END IF;
    PERFORM lock_stripes(of_index, stripes);
    IF same IS NOT NULL THEN
        -- A sync that is committed may have deleted them meanwhile, and a new one has counted them anew.
        SELECT * INTO sync FROM syncs WHERE index_id = of_index AND ended_at IS NULL;
        IF sync.id IS DISTINCT FROM earlier_sync OR sync.job_id IS NOT NULL THEN
            same := NULL;
        END IF;
    END IF;
    unchanged := same;
    RETURN NEXT;

    RETURN QUERY
    SELECT NULL::integer[], id, hash, source_version, unprojected, over_limit,
           CASE WHEN NOT over_limit THEN body END
    FROM (
        SELECT wanted.id, d.*,
               (SELECT pending FROM pending_state(d.job_id, d.position)) OR (
                   SELECT true FROM dead_letters WHERE document_id = wanted.id AND collection_id = (
                       SELECT id FROM collections WHERE index_id = of_index AND state = 'live')
               ) IS NOT NULL AS unprojected,
               coalesce(sum(octet_length(body)) OVER (ROWS UNBOUNDED PRECEDING), 0) > most_bytes AS over_limit
        FROM (SELECT unnest(ids) AS id, unnest(with_bodies) AS with_body,
                     generate_series(0, cardinality(ids) - 1) AS place) wanted,
        LATERAL (SELECT hash, source_version, job_id, position, CASE WHEN with_body THEN body END AS body
                 FROM documents WHERE index_id = of_index AND id = wanted.id LIMIT 1) d
        WHERE place NOT IN (SELECT unnest(same))
    ) found;
END $$;
