-- Adds a job, and returns when it was created. That time is taken under the request's locks, so a
-- change of schema that has waited for those locks can find the jobs that came after it.
CREATE OR REPLACE FUNCTION insert_job(
    job uuid, owner uuid, of_index uuid, of_kind text, with_key text, request bytea, ids text[],
    outcomes smallint[]
) RETURNS timestamptz LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    at timestamptz := running_clock();
BEGIN
    INSERT INTO jobs
        (id, organization_id, index_id, kind, idempotency_key, fingerprint, document_ids, results, created_at)
    VALUES (job, owner, of_index, of_kind, with_key, request, ids, outcomes, at);
    RETURN at;
END $$;
