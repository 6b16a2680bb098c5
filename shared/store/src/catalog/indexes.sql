-- Each index, deleted or not, with its live collection: `IndexRecord` in the code.
CREATE OR REPLACE VIEW index_records AS
SELECT i.id AS index_id, i.organization_id, i.slug, coalesce(i.name, i.slug) AS index_name,
       i.created_at, i.deleted_at,
       (SELECT short_id FROM organizations WHERE id = i.organization_id) || '_' || i.slug AS alias,
       c.id AS collection_id, c.version, c.schema, c.revision AS schema_revision, c.applied_schema,
       c.rules_revision, c.health, c.layout, c.batch_limit, c.cluster_id,
       (SELECT address FROM clusters WHERE id = c.cluster_id) AS cluster_address,
       i.searched_until < clock() AS search_is_news,
       ARRAY(SELECT json_array_elements_text(state::json -> 'fields') FROM runs
             WHERE index_id = i.id AND ended_at IS NULL AND kind = 'refresh') AS refreshing
FROM indexes i,
LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'live' LIMIT 1) c;

-- Finds one of an organization's indexes: by its id, or else its slug, or else an alias of this name.
CREATE OR REPLACE FUNCTION find_index(owner uuid, with_id uuid, with_slug text, with_name text DEFAULT NULL)
RETURNS SETOF index_records LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF with_id IS NOT NULL THEN
        -- OFFSET 0 keeps the planner from going through all of the organization's indexes.
        RETURN QUERY SELECT * FROM (SELECT * FROM index_records WHERE index_id = with_id OFFSET 0) named
        WHERE organization_id = owner AND deleted_at IS NULL;
    END IF;
    IF NOT FOUND AND with_slug IS NOT NULL THEN
        RETURN QUERY SELECT * FROM index_records
        WHERE organization_id = owner AND slug = with_slug AND deleted_at IS NULL;
    END IF;
    IF NOT FOUND AND with_name IS NOT NULL THEN
        RETURN QUERY SELECT * FROM index_records
        WHERE organization_id = owner AND deleted_at IS NULL
          AND slug = (SELECT target_slug FROM aliases WHERE organization_id = owner AND name = with_name);
    END IF;
END $$;
