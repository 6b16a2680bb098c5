-- Every request and every turn goes through these functions. A function keeps its plans on a
-- connection, as a prepared statement would, and also does so behind a pooler. Planning them anew
-- took ten times as long as running them. Their settings keep a plan that was made while the tables
-- were empty from scanning them once they are full.

-- An index with what it takes to write to it or search it.
CREATE VIEW open_indexes AS
SELECT i.id AS index_id, i.organization_id, i.slug, i.created_at, i.deleted_at,
       (SELECT short_id FROM organizations WHERE id = i.organization_id) || '_' || i.slug AS alias,
       c.id AS collection_id, c.version, c.fields, c.health, c.unapplied
FROM indexes i,
LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'live' LIMIT 1) c;

CREATE FUNCTION find_index(owner uuid, with_id uuid, with_slug text) RETURNS SETOF open_indexes
LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF with_slug IS NOT NULL THEN
        RETURN QUERY SELECT * FROM open_indexes
        WHERE organization_id = owner AND slug = with_slug AND deleted_at IS NULL;
    ELSIF with_id IS NOT NULL THEN
        RETURN QUERY SELECT * FROM (SELECT * FROM open_indexes WHERE index_id = with_id OFFSET 0) named
        WHERE organization_id = owner AND deleted_at IS NULL;
    END IF;
END $$;

-- By its hash, which also counts the request, or by the id that a token names, which does not.
CREATE FUNCTION find_key(with_hash bytea, with_id uuid) RETURNS TABLE (
    key_id uuid, caller_id uuid, key_hash bytea, scopes text[], bound_to uuid, allowed_origins text[],
    rate_limit integer, remaining integer, reset integer
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    SELECT k.id, k.organization_id, k.hash, k.scopes, k.index_id, k.allowed_origins,
           least(k.rate_limit_per_minute, (
               SELECT p.rate_limit_per_minute FROM plans p
               WHERE name = (SELECT plan FROM organizations WHERE id = k.organization_id)))
    INTO key_id, caller_id, key_hash, scopes, bound_to, allowed_origins, rate_limit
    FROM api_keys k
    WHERE (k.hash = with_hash OR k.id = with_id) AND coalesce(k.expires_at > clock(), true);
    IF FOUND THEN
        IF with_id IS NULL AND rate_limit IS NOT NULL THEN
            SELECT * INTO remaining, reset FROM count_request(key_id, rate_limit);
        END IF;
        RETURN NEXT;
    END IF;
END $$;

-- What a request that makes a job does first. A twin with the same idempotency key waits here until
-- this one has committed. No row if the index has been deleted meanwhile.
CREATE FUNCTION pass_gate(
    owner uuid, of_index uuid, stripes integer[], with_key text, request bytea, page_of uuid
) RETURNS TABLE (
    earlier_job uuid, same_request boolean, has_failures boolean, sync uuid, page_is_welcome boolean
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
BEGIN
    IF with_key IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock(uuid_hash(owner), hashtext(with_key));
        SELECT id, fingerprint = request INTO earlier_job, same_request
        FROM jobs WHERE organization_id = owner AND idempotency_key = with_key;
    END IF;
    PERFORM lock_documents(of_index, stripes);
    RETURN QUERY
    SELECT earlier_job, same_request,
           EXISTS (SELECT FROM failures WHERE index_id = of_index AND open),
           (SELECT id FROM syncs WHERE index_id = of_index AND ended_at IS NULL),
           (SELECT is_open(s) FROM syncs s WHERE id = page_of AND index_id = of_index)
    WHERE (SELECT deleted_at IS NULL FROM indexes WHERE id = of_index);
END $$;

-- Takes the due index whose organization, and then itself, has waited longest for a turn. Whatever a
-- previous holder left in flight becomes repairs.
--
-- Runs and writes take turns: a run gets this one if no write has been due for longer, or if the
-- index has had a turn since the run fell due. A lost index only works on its rebuild.
CREATE FUNCTION claim_index(worker text, new_token uuid, seconds float8, repair_seconds float8)
RETURNS TABLE (
    index_id uuid, organization_id uuid, slug text, alias text, collection_id uuid, fields text,
    health text, unapplied integer, deleted boolean, outages integer, row_limit integer,
    backlog bigint, building boolean,
    run_job uuid, run_collection uuid, run_state text, run_revision integer
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
#variable_conflict use_column
DECLARE
    due record;
    lease leases;
BEGIN
    FOR due IN
        SELECT t.index_id, t.organization_id, t.due_at, t.backlog FROM tallies t,
        LATERAL (SELECT last_turn_at FROM leases
                 WHERE index_id = t.index_id AND available_at <= clock() LIMIT 1) l
        WHERE t.due_at <= clock()
        ORDER BY (SELECT last_turn_at FROM organizations WHERE id = t.organization_id), l.last_turn_at
    LOOP
        SELECT * INTO lease FROM leases
        WHERE index_id = due.index_id AND available_at <= clock() FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;

        UPDATE leases SET locked_by = worker, token = new_token, in_flight = '{}',
                          last_turn_at = clock(), available_at = clock() + seconds * interval '1 second'
        WHERE index_id = due.index_id;
        IF lease.in_flight <> '{}' THEN
            PERFORM queue_repairs(due.index_id, new_token, lease.in_flight, repair_seconds);
        END IF;
        UPDATE organizations SET last_turn_at = clock() WHERE id = due.organization_id;

        RETURN QUERY
        SELECT i.index_id, i.organization_id, i.slug, i.alias, i.collection_id, i.fields, i.health,
               i.unapplied, i.deleted_at IS NOT NULL, lease.outages, lease.row_limit,
               due.backlog, built.id IS NOT NULL, run.*
        FROM open_indexes i
        LEFT JOIN LATERAL (
            SELECT id FROM collections WHERE index_id = i.index_id AND state = 'building' LIMIT 1
        ) built ON true
        LEFT JOIN LATERAL (
            SELECT r.job_id, r.collection_id, r.state, r.revision FROM runs r
            WHERE r.index_id = i.index_id AND r.ended_at IS NULL
              AND CASE WHEN i.health = 'lost' THEN r.collection_id = built.id AND r.due_at <= clock()
                       ELSE r.due_at <= greatest(due.due_at, lease.last_turn_at) END
            ORDER BY r.due_at LIMIT 1
        ) run ON true
        WHERE i.index_id = due.index_id;
        RETURN;
    END LOOP;
END $$;

-- Whether the holder of this index should give way, to a run of its own or to another index.
CREATE FUNCTION others_wait(held uuid) RETURNS boolean LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM runs WHERE index_id = held AND ended_at IS NULL AND due_at <= clock())
        OR EXISTS (SELECT FROM tallies t WHERE due_at <= clock()
                   AND (SELECT available_at <= clock() FROM leases WHERE index_id = t.index_id));
END $$;
