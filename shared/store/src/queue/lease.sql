-- Locks a lease, or aborts the transaction if it has passed to another worker.
CREATE OR REPLACE FUNCTION lock_own_lease(of_index uuid, with_token uuid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM leases WHERE index_id = of_index AND token = with_token FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'the lease has been taken over' USING ERRCODE = 'PS001';
    END IF;
END $$;

-- When an index's live collection next has something to be sent, or null if it has nothing.
CREATE OR REPLACE FUNCTION writes_due_at(of_index uuid) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        SELECT least(
            (SELECT min((SELECT due_at FROM outbox WHERE index_id = of_index AND lane = each_lane
                         ORDER BY due_at LIMIT 1))
             FROM unnest('{small,bulk,retry}'::lane[]) AS each_lane),
            (SELECT due_at FROM repairs WHERE collection_id = live.id ORDER BY due_at LIMIT 1),
            CASE WHEN health = 'new' OR health = 'ready' AND applied_schema IS NOT NULL THEN clock() END)
        FROM collections live WHERE index_id = of_index AND state = 'live');
END $$;

-- What the holder of an index's lease needs to know: once for each of its runs, or once if it has none.
CREATE OR REPLACE FUNCTION read_leased_index(of_index uuid) RETURNS TABLE (
    index index_records, outages integer, run_had_last_turn boolean, documents bigint, backlog bigint,
    writes_due boolean, paused boolean, paused_clusters uuid[], run runs
) LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT i, l.outages, l.run_had_last_turn, c.documents, c.backlog,
           coalesce(writes_due_at(of_index) <= clock(), false),
           (SELECT is_paused FROM organizations WHERE id = i.organization_id),
           ARRAY(SELECT id FROM clusters WHERE is_paused), under_way.r
    FROM index_records i JOIN leases l USING (index_id) CROSS JOIN counts_of(of_index) c LEFT JOIN (
        -- Each change to a rule is a run, and thousands may pile up in an outage. Other runs are few.
        SELECT r FROM runs r WHERE r.index_id = of_index AND r.ended_at IS NULL
        ORDER BY r.kind = 'rule', r.due_at LIMIT 100) under_way ON true
    WHERE i.index_id = of_index;
END $$;

-- Whether any collection that an index has in use is on one of these clusters.
CREATE OR REPLACE FUNCTION uses_any_cluster(of_index uuid, among uuid[]) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN among && ARRAY(SELECT cluster_id FROM collections WHERE index_id = of_index AND state <> 'retired');
END $$;

-- Leases the index at the head of the line, or else the one whose chores have been due longest. With
-- `chores_first` it is the other way round. Whatever the last holder left in flight becomes repairs.
-- Indexes on the `avoided` clusters are passed over, and keep their places.
CREATE OR REPLACE FUNCTION claim_next_index(
    worker text, new_token uuid, duration interval, repair_pause interval, chores_first boolean,
    avoided uuid[]
) RETURNS SETOF uuid LANGUAGE plpgsql ROWS 1
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
DECLARE
    for_chores boolean;
    lease leases;
BEGIN
    IF cardinality(avoided) > 0 THEN
        -- This saves reading the whole line, where there is only one cluster.
        IF NOT EXISTS (SELECT FROM clusters WHERE id <> ALL (avoided)) THEN
            RETURN;
        END IF;
    END IF;
    FOREACH for_chores IN ARRAY ARRAY[chores_first, NOT chores_first] LOOP
        IF for_chores THEN
            SELECT l.* INTO lease FROM schedule s JOIN leases l USING (index_id)
            WHERE s.chore_due_at <= clock() AND l.available_at <= clock()
              AND (avoided = '{}' OR NOT uses_any_cluster(s.index_id, avoided))
            ORDER BY s.chore_due_at LIMIT 1 FOR UPDATE SKIP LOCKED;
        ELSE
            PERFORM line_up_due_indexes();
            SELECT l.* INTO lease FROM schedule s JOIN leases l USING (index_id)
            WHERE s.in_line AND l.available_at <= clock()
              AND (avoided = '{}' OR NOT uses_any_cluster(s.index_id, avoided))
            ORDER BY s.round, s.last_turn_at LIMIT 1 FOR UPDATE SKIP LOCKED;
        END IF;
        CONTINUE WHEN NOT FOUND;

        UPDATE leases SET locked_by = worker, token = new_token, in_flight = '{}',
                          available_at = clock() + duration
        WHERE index_id = lease.index_id;
        UPDATE schedule
        SET in_line = false, due_at = clock() + duration, chore_due_at = NULL, last_turn_at = clock()
        WHERE index_id = lease.index_id;
        PERFORM repair_late_imports(lease.index_id, NULL, lease.in_flight, repair_pause);
        RETURN NEXT lease.index_id;
        RETURN;
    END LOOP;
END $$;

-- Gives a lease back, and schedules the index's next turn, no sooner than `pause` from now.
-- Whatever the turn sent and could not settle becomes repairs.
CREATE OR REPLACE FUNCTION release_lease(
    of_index uuid, with_token uuid, pause interval, new_outages integer, error text,
    stepped_run boolean, repair_pause interval
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    work_due_at timestamptz;
    chores_due_at timestamptz;
BEGIN
    PERFORM lock_own_lease(of_index, with_token);
    PERFORM repair_late_imports(of_index, NULL, in_flight, repair_pause)
    FROM leases WHERE index_id = of_index;
    UPDATE leases
    SET token = NULL, locked_by = NULL, in_flight = '{}', available_at = clock() + pause,
        outages = new_outages, run_had_last_turn = stepped_run,
        last_error = CASE WHEN new_outages > 0 THEN coalesce(error, last_error) END
    WHERE index_id = of_index;

    -- While writes keep coming the next turn is as early as can be, and no request need be waited for.
    work_due_at := writes_due_at(of_index);
    IF work_due_at IS NULL OR work_due_at > running_clock() THEN
        -- The statements after this lock see the work of everyone who has called `request_turn`.
        PERFORM pg_advisory_xact_lock(2, uuid_hash(of_index));
        PERFORM clear_empty_backlog(of_index);
        SELECT min(due_at) FILTER (WHERE NOT is_chore), min(due_at) FILTER (WHERE is_chore)
        INTO work_due_at, chores_due_at FROM runs WHERE index_id = of_index AND ended_at IS NULL;
        work_due_at := least(
            work_due_at,
            writes_due_at(of_index),
            (SELECT deleted_at FROM indexes WHERE id = of_index),
            -- A rebuild has yet to be started.
            (SELECT clock() FROM collections
             WHERE index_id = of_index AND state = 'live' AND health IN ('lost', 'flawed')
               AND NOT EXISTS (SELECT FROM collections WHERE index_id = of_index AND state = 'building')));
    END IF;
    UPDATE schedule
    SET in_line = false,
        due_at = CASE WHEN work_due_at IS NOT NULL THEN greatest(work_due_at, clock() + pause) END,
        chore_due_at = CASE WHEN chores_due_at IS NOT NULL THEN greatest(chores_due_at, clock() + pause) END
    WHERE index_id = of_index;
END $$;
