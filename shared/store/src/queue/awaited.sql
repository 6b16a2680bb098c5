-- Whether the operator has paused an index's organization, or the cluster that it is searched on.
CREATE OR REPLACE FUNCTION is_paused(of_index uuid) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT (SELECT is_paused FROM organizations WHERE id = i.organization_id)
        OR (SELECT is_paused FROM clusters WHERE id = i.cluster_id)
    FROM index_records i WHERE index_id = of_index
$$;

-- Whether a worker can be expected to get an index's writes to Typesense soon. It cannot during a pause
-- or an outage of Typesense or of the embeddings provider, or if the index has waited seconds already.
CREATE OR REPLACE FUNCTION is_being_served(of_index uuid) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT outages = 0 FROM leases WHERE index_id = of_index)
       AND (SELECT due_at > clock() - interval '2 seconds' FROM schedule WHERE index_id = of_index)
       AND (SELECT health NOT IN ('lost', 'asleep') FROM collections WHERE index_id = of_index AND state = 'live')
       AND NOT is_paused(of_index)
       AND NOT EXISTS (SELECT FROM text_queues WHERE index_id = of_index AND outages > 0);
END $$;

-- Finds the index that a search by this name reads, as `find_index` does, except that an alias may
-- still lead to its previous index. Returns no row if the name leads nowhere.
--
-- `is_filling`: it is the alias's target, which has yet to catch up, and there is no other.
-- `awaits_own_changes`: in the ten seconds before `arrived`, the key `searcher` has made a change on
-- Typesense's routes which searches do not see yet, and soon will.
CREATE OR REPLACE FUNCTION find_for_search(
    owner uuid, with_id uuid, with_slug text, with_name text, searcher uuid, arrived timestamptz
) RETURNS TABLE (index index_records, is_filling boolean, awaits_own_changes boolean)
LANGUAGE plpgsql STABLE ROWS 1 SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    lately timestamptz := arrived - interval '10 seconds';
    target index_records;
    alias aliases;
    serving uuid;
BEGIN
    SELECT * INTO target FROM find_index(owner, with_id, with_slug, with_name);
    IF NOT FOUND THEN
        RETURN;
    END IF;
    index := target;
    is_filling := false;
    awaits_own_changes := false;

    IF target.slug <> with_slug AND target.index_id IS DISTINCT FROM with_id THEN
        SELECT * INTO alias FROM aliases WHERE organization_id = owner AND name = with_name;
        serving := serving_index(alias);
        IF serving IS DISTINCT FROM target.index_id THEN
            awaits_own_changes := alias.moved_by = searcher AND alias.moved_at > lately;
            SELECT * INTO index FROM index_records WHERE index_id = serving;
            IF NOT FOUND THEN
                index := target;
                is_filling := true;
            END IF;
        END IF;
    END IF;

    IF searcher IS NOT NULL THEN
        awaits_own_changes := awaits_own_changes
            OR EXISTS (SELECT FROM outbox WHERE awaited_by = searcher AND index_id = target.index_id
                         AND queued_at BETWEEN lately AND arrived)
            OR EXISTS (SELECT FROM indexes WHERE id = target.index_id AND changed_by = searcher
                         AND changed_at > lately)
               AND (target.applied_schema IS NOT NULL OR EXISTS (
                   SELECT FROM runs WHERE index_id = target.index_id AND ended_at IS NULL
                     AND kind IN ('rule', 'refresh')));
    END IF;
    IF awaits_own_changes THEN
        awaits_own_changes := is_being_served(target.index_id);
    END IF;
    awaits_own_changes := awaits_own_changes IS TRUE;
    RETURN NEXT;
END $$;
