-- What stands for an erased id in `erased_versions`. It is stored, so it may never change.
CREATE OR REPLACE FUNCTION id_digest(of_index uuid, id text) RETURNS bytea
LANGUAGE sql STABLE AS $$ SELECT sha256(uuid_send(of_index) || convert_to(id, 'UTF8')) $$;

-- What stands for an idempotency key that held an erased id, so that a retry still finds its job. No
-- request's key has a character outside ASCII. This too may never change.
CREATE OR REPLACE FUNCTION erased_key(key text) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT '…' || encode(sha256(convert_to(key, 'UTF8')), 'hex') $$;

-- Returns a row if a document is being erased, with a null version, or else if it was erased with a source version.
CREATE OR REPLACE FUNCTION erasure_of(of_index uuid, id text) RETURNS TABLE (erased_version bigint)
LANGUAGE sql STABLE AS $$
    SELECT * FROM (
        SELECT NULL::bigint AS version FROM erasures WHERE index_id = of_index AND document_id = id
        UNION ALL
        SELECT source_version FROM erased_versions WHERE index_id = of_index AND id_digest = id_digest(of_index, id)
    ) found ORDER BY version NULLS FIRST LIMIT 1
$$;
