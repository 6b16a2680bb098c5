-- Each index with its live collection: `OpenIndex` in the code.
CREATE OR REPLACE VIEW open_indexes AS
SELECT i.id AS index_id, i.organization_id, i.slug, i.created_at, i.deleted_at,
       (SELECT short_id FROM organizations WHERE id = i.organization_id) || '_' || i.slug AS alias,
       c.id AS collection_id, c.version, c.fields, c.health, c.unapplied::bigint, c.layout, c.batch_limit,
       ARRAY(SELECT json_array_elements_text(state::json -> 'fields') FROM runs
             WHERE index_id = i.id AND ended_at IS NULL AND kind = 'refresh') AS refreshing
FROM indexes i,
LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'live' LIMIT 1) c;

-- Finds one of an organization's indexes, by its slug or its id.
CREATE OR REPLACE FUNCTION find_index(owner uuid, with_id uuid, with_slug text)
RETURNS SETOF open_indexes LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF with_slug IS NOT NULL THEN
        RETURN QUERY SELECT * FROM open_indexes
        WHERE organization_id = owner AND slug = with_slug AND deleted_at IS NULL;
    ELSIF with_id IS NOT NULL THEN
        -- OFFSET 0 keeps the planner from going through all of the organization's indexes.
        RETURN QUERY SELECT * FROM (SELECT * FROM open_indexes WHERE index_id = with_id OFFSET 0) named
        WHERE organization_id = owner AND deleted_at IS NULL;
    END IF;
END $$;
