-- When an import began, for a job of it that is added at the time `at`. Null if there is no import.
CREATE OR REPLACE FUNCTION import_started_at(of_index uuid, of_import uuid, at timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STRICT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN coalesce((SELECT import_started_at FROM jobs WHERE import_id = of_import AND index_id = of_index LIMIT 1), at);
END $$;

-- Adds a job. Its time `at` is taken under the request's locks, so a change of schema that has waited
-- for those locks can find the jobs that came after it.
CREATE OR REPLACE FUNCTION insert_job(
    job uuid, at timestamptz, owner uuid, of_index uuid, of_kind text, with_key text, request bytea,
    author uuid, of_import uuid, request_start timestamptz, next_part_within interval, ids text[], outcomes smallint[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF request_start < at THEN
        UPDATE jobs SET wrote_until = created_at
        WHERE index_id = of_index AND wrote_until > at AND request_started_at = request_start;
    END IF;
    INSERT INTO jobs (id, created_at, organization_id, index_id, kind, idempotency_key, fingerprint, key_id,
                      import_id, import_started_at, request_started_at, wrote_until, document_ids, results)
    VALUES (job, at, owner, of_index, of_kind, with_key, request, author,
            of_import, import_started_at(of_index, of_import, at), request_start,
            CASE WHEN request_start IS NOT NULL THEN at + coalesce(next_part_within, '0') END, ids, outcomes);
END $$;
