-- The cluster on which an index's next collection is built, other than by a move.
--
-- An index that can be searched stays where it is, since an organization's indexes change clusters
-- together. Any other goes to its organization's cluster. If that choice cannot be used and the
-- organization is moving, it goes ahead to the target. The lock keeps a move from ending meanwhile.
CREATE OR REPLACE FUNCTION cluster_for_build(of_index uuid) RETURNS uuid LANGUAGE plpgsql AS $$
DECLARE
    live index_records;
    under_way moves;
    usual uuid;
BEGIN
    SELECT * INTO live FROM index_records WHERE index_id = of_index;
    SELECT cluster_id INTO usual FROM organizations WHERE id = live.organization_id FOR SHARE;
    SELECT * INTO under_way FROM moves WHERE organization_id = live.organization_id AND ended_at IS NULL;
    IF live.health NOT IN ('lost', 'asleep') THEN
        usual := live.cluster_id;
    END IF;
    IF under_way.state = 'switching' OR under_way.state = 'copying' AND (
        (SELECT is_paused FROM clusters WHERE id = usual)
        OR EXISTS (SELECT FROM cluster_faults WHERE cluster_id = usual AND role = 'worker')
    ) THEN
        RETURN under_way.target_id;
    END IF;
    RETURN usual;
END $$;

-- Each index of a move's organization. One that is asleep counts as arrived, since it wakes there.
-- One that is lost or flawed counts as being built, since its rebuild is about to start.
-- `progress` is the state of its run in this move, while it has one.
CREATE OR REPLACE FUNCTION indexes_in_move(of_move moves) RETURNS TABLE (
    index_id uuid, slug text, has_arrived boolean, is_asleep boolean, is_building boolean, audit_held boolean,
    progress json, last_error text
) LANGUAGE sql STABLE AS $$
    SELECT i.id, i.slug,
           (live.cluster_id = of_move.target_id OR live.health = 'asleep')
               AND coalesce(built.cluster_id = of_move.target_id, true),
           live.health = 'asleep', built.id IS NOT NULL OR live.health IN ('lost', 'flawed'),
           live.audit_held, r.state::json, r.last_error
    FROM indexes i
    CROSS JOIN LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'live' LIMIT 1) live
    LEFT JOIN LATERAL (SELECT * FROM collections WHERE index_id = i.id AND state = 'building' LIMIT 1) built ON true
    LEFT JOIN LATERAL (
        SELECT * FROM runs WHERE index_id = i.id AND ended_at IS NULL AND move_id = of_move.id LIMIT 1
    ) r ON true
    WHERE i.organization_id = of_move.organization_id AND i.deleted_at IS NULL
$$;
