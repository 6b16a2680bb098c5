-- When a document's state was first replaced after a time, or infinity. It bounds a walk back through its history.
CREATE OR REPLACE FUNCTION next_replacement(of_index uuid, of_document text, after timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN coalesce((SELECT replaced_at FROM history
                     WHERE index_id = of_index AND document_id = of_document AND replaced_at > after
                     ORDER BY replaced_at LIMIT 1), 'infinity');
END $$;

-- Whether a job is the one that is undone, or a part of the import that is.
CREATE OR REPLACE FUNCTION is_undone(job uuid, of_job uuid, of_import uuid) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF of_import IS NULL THEN
        RETURN job IS NOT DISTINCT FROM of_job;
    END IF;
    RETURN of_import IS NOT DISTINCT FROM (SELECT import_id FROM jobs WHERE id = job);
END $$;

-- The time of the last write of the job that is undone, or of the import that is.
CREATE OR REPLACE FUNCTION last_undone_write(of_index uuid, of_job uuid, of_import uuid) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF of_import IS NULL THEN
        RETURN (SELECT coalesce(wrote_until, created_at) FROM jobs WHERE id = of_job);
    END IF;
    RETURN (SELECT coalesce(wrote_until, created_at) FROM jobs WHERE import_id = of_import AND index_id = of_index
            ORDER BY coalesce(wrote_until, created_at) DESC LIMIT 1);
END $$;

-- The two functions below are given a document with the job and the time of its last change, and with
-- `updated_at`, which is later if only its source version has moved since. If it is
-- affected, they return whether it has been changed since, and otherwise the body that it returns to.
-- That is the newest state which a write that stays has left.
-- If such a write is found replacing a state, and not writing one, then it was a delete.

CREATE OR REPLACE FUNCTION reversal_by_undo(
    of_index uuid, of_document text, writer uuid, changed_at timestamptz, updated_at timestamptz, current_hash bytea,
    of_job uuid, of_import uuid, since timestamptz, until timestamptz
) RETURNS TABLE (is_changed_since boolean, body text) LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    last_undone_at timestamptz := changed_at;
    left_hash bytea;
    newest timestamptz;
BEGIN
    IF last_undone_at < since THEN
        RETURN;
    END IF;
    -- Its source has deleted it again, with a higher version.
    is_changed_since := current_hash IS NULL AND updated_at > greatest(changed_at, until);
    IF NOT is_undone(writer, of_job, of_import) THEN
        newest := next_replacement(of_index, of_document, until);
        SELECT CASE WHEN deletes THEN replaced_at ELSE written_at END, CASE WHEN NOT deletes THEN hash END
        INTO last_undone_at, left_hash
        FROM history, is_undone(replaced_by, of_job, of_import) AS deletes
        WHERE index_id = of_index AND document_id = of_document AND replaced_at BETWEEN since AND newest
          AND (deletes OR is_undone(written_by, of_job, of_import))
        ORDER BY replaced_at DESC LIMIT 1;
        IF NOT FOUND THEN
            RETURN;
        END IF;
        -- Later writes do not count if they have been reverted, so that jobs can be undone one after another.
        is_changed_since := is_changed_since OR current_hash IS DISTINCT FROM left_hash
            OR NOT EXISTS (SELECT FROM jobs WHERE id = writer AND kind IN ('undo', 'restore'));
    END IF;
    IF NOT is_changed_since THEN
        SELECT CASE WHEN is_replaced_by_undone THEN h.body END INTO body
        FROM history h, is_undone(replaced_by, of_job, of_import) AS is_replaced_by_undone
        WHERE index_id = of_index AND document_id = of_document AND replaced_at BETWEEN since AND last_undone_at
          AND NOT (is_replaced_by_undone AND is_undone(written_by, of_job, of_import))
        ORDER BY replaced_at DESC LIMIT 1;
    END IF;
    RETURN NEXT;
END $$;

-- The writes that stay are those up to `restored_to`, except for the `cut_jobs`. A write after the request
-- for the restore wins over it, unless one of the `earlier_runs` made it.
CREATE OR REPLACE FUNCTION reversal_by_restore(
    of_index uuid, of_document text, writer uuid, changed_at timestamptz, updated_at timestamptz,
    restored_to timestamptz, cut_jobs uuid[], requested_at timestamptz, earlier_runs uuid[], since timestamptz
) RETURNS TABLE (is_changed_since boolean, body text) LANGUAGE plpgsql STABLE ROWS 1
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    newest timestamptz;
BEGIN
    IF writer IS NULL OR changed_at <= restored_to AND writer <> ALL (cut_jobs) THEN
        RETURN;
    END IF;
    is_changed_since := updated_at > requested_at AND (updated_at > changed_at OR writer <> ALL (earlier_runs));
    IF NOT is_changed_since THEN
        newest := next_replacement(of_index, of_document, restored_to);
        SELECT CASE WHEN replaced_at > restored_to OR replaced_by = ANY (cut_jobs) THEN h.body END INTO body
        FROM history h
        WHERE index_id = of_index AND document_id = of_document AND replaced_at BETWEEN since AND newest
          AND (replaced_at <= restored_to AND replaced_by <> ALL (cut_jobs)
               OR written_at <= restored_to AND coalesce(written_by <> ALL (cut_jobs), true))
        ORDER BY replaced_at DESC LIMIT 1;
    END IF;
    RETURN NEXT;
END $$;
