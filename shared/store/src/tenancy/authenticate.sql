-- Counts a request against its key's limit for the last minute. If the limit has been reached, the
-- request is not counted and `remaining` is -1.
CREATE OR REPLACE FUNCTION count_request(
    of_key uuid, allowed integer, OUT remaining integer, OUT reset integer
) LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1, uuid_hash(of_key));
    DELETE FROM rate_buckets WHERE key_id = of_key AND last_at <= clock() - interval '1 minute';
    SELECT greatest(allowed - coalesce(sum(requests), 0), 0) - 1,
           least(60, ceil(60 - extract(epoch FROM clock() - coalesce(min(last_at), clock()))))
    INTO remaining, reset FROM rate_buckets WHERE key_id = of_key;
    IF remaining >= 0 THEN
        INSERT INTO rate_buckets AS b VALUES (of_key, floor(extract(epoch FROM clock())), clock(), 1)
        ON CONFLICT (key_id, second)
        DO UPDATE SET requests = b.requests + 1, last_at = greatest(b.last_at, clock());
    END IF;
END $$;

-- Finds a key that has not expired. A lookup by hash also counts the request. A lookup by the id
-- that a token names does not, since the token has yet to be verified.
--
-- `api_keys.index_id` holds the key's binding, which is an index's id or an engine's.
CREATE OR REPLACE FUNCTION authenticate(with_hash bytea, with_id uuid) RETURNS TABLE (
    key_id uuid, caller_id uuid, key_hash bytea, scopes text[], bound_to uuid, bound_to_engine boolean,
    rights text, hidden_fields text[], allowed_origins text[], rate_limit integer, remaining integer,
    reset integer, key_expires_at timestamptz, use_is_news boolean
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    SELECT k.id, k.organization_id, k.hash, k.scopes, k.index_id,
           EXISTS (SELECT FROM engines WHERE id = k.index_id), k.rights, k.hidden_fields, k.allowed_origins,
           least(k.rate_limit_per_minute, (
               SELECT p.rate_limit_per_minute FROM plans p
               WHERE name = (SELECT plan FROM organizations WHERE id = k.organization_id))),
           k.expires_at, coalesce(k.last_used_at < clock() - interval '1 minute', true)
    INTO key_id, caller_id, key_hash, scopes, bound_to, bound_to_engine, rights, hidden_fields,
         allowed_origins, rate_limit, key_expires_at, use_is_news
    FROM api_keys k
    WHERE (k.hash = with_hash OR k.id = with_id) AND coalesce(k.expires_at > clock(), true);
    IF FOUND THEN
        IF with_id IS NULL AND rate_limit IS NOT NULL THEN
            SELECT * INTO remaining, reset FROM count_request(key_id, rate_limit);
        END IF;
        RETURN NEXT;
    END IF;
END $$;
