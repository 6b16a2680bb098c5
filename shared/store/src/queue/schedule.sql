-- Makes sure that an index has a turn at `at`, or as soon after as its lease is available. Returns
-- false if a worker holds the lease, and so will find the work without being woken.
--
-- This takes the index's schedule lock in shared mode, and `release_lease` takes it exclusively before
-- it puts a turn off. So whichever comes second sees the other's work, and an index with work is
-- never left unscheduled. While an index is due or leased, this changes no row.
CREATE OR REPLACE FUNCTION request_turn(of_index uuid, at timestamptz) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    earliest timestamptz;
    is_due boolean;
    is_leased boolean;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(2, uuid_hash(of_index));
    SELECT greatest(at, available_at), due_at <= greatest(at, available_at),
           token IS NOT NULL AND available_at > clock()
    INTO earliest, is_due, is_leased FROM leases JOIN schedule USING (index_id) WHERE index_id = of_index;
    IF is_due IS NOT TRUE THEN
        UPDATE schedule SET due_at = earliest
        WHERE index_id = of_index AND coalesce(due_at > earliest, true);
    END IF;
    RETURN is_leased IS NOT TRUE;
END $$;

-- Like `request_turn`, for a run that is a chore. An index takes a turn for its chores when no other
-- waits in line, and now and then before those that do.
CREATE OR REPLACE FUNCTION request_turn_for_chore(of_index uuid, of_job uuid) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE runs SET is_chore = true WHERE job_id = of_job;
    PERFORM pg_advisory_xact_lock_shared(2, uuid_hash(of_index));
    UPDATE schedule SET chore_due_at = least(
        chore_due_at, (SELECT greatest(clock(), available_at) FROM leases WHERE index_id = of_index))
    WHERE index_id = of_index;
END $$;

-- Whether an index has fallen due and has yet to be put in line. With EXISTS in place of `min`, the
-- planner may look for one among all the idle indexes.
CREATE OR REPLACE FUNCTION any_has_fallen_due() RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN coalesce((SELECT min(due_at) FROM schedule WHERE NOT in_line) <= clock(), false);
END $$;

-- Puts up to 100 of the indexes that have fallen due in line, by fair queueing.
--
-- Turns are taken in rounds, and an organization has at most one turn in each. An index joins the
-- present round, or else the round after the last that its organization has been given. So however
-- many indexes one organization has in line, another's waits for at most one of them. Before it is
-- in line, it waits one claim for every 100 indexes that fell due earlier and have yet to join.
CREATE OR REPLACE FUNCTION line_up_due_indexes() RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    present_round bigint;
    due record;
BEGIN
    IF NOT any_has_fallen_due() THEN
        RETURN;
    END IF;
    -- A claim that skipped these rows instead of waiting for them would find an empty line.
    PERFORM pg_advisory_xact_lock(0, 1);
    present_round := coalesce((SELECT round FROM schedule WHERE in_line ORDER BY round LIMIT 1),
                              (SELECT round FROM schedule WHERE NOT in_line ORDER BY round DESC LIMIT 1));
    FOR due IN
        SELECT index_id, organization_id FROM schedule WHERE NOT in_line AND due_at <= clock()
        ORDER BY due_at LIMIT 100 FOR UPDATE SKIP LOCKED
    LOOP
        UPDATE schedule SET in_line = true, round = greatest(present_round, 1 + (
            SELECT round FROM schedule WHERE organization_id = due.organization_id
            ORDER BY round DESC LIMIT 1))
        WHERE index_id = due.index_id;
    END LOOP;
END $$;

-- Whether another index, or a run of the leased one, is waiting for a turn.
CREATE OR REPLACE FUNCTION others_are_waiting(leased uuid) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (SELECT FROM runs WHERE index_id = leased AND ended_at IS NULL AND due_at <= clock())
        OR (SELECT min(round) FROM schedule WHERE in_line) IS NOT NULL OR any_has_fallen_due();
END $$;
