-- Locks a run, and returns how many writes it has queued so far. Aborts the transaction if the run
-- has been cancelled or restarted.
CREATE OR REPLACE FUNCTION lock_run(of_job uuid, at_revision integer, OUT queued integer)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT r.queued INTO queued FROM runs r WHERE job_id = of_job AND revision = at_revision FOR UPDATE;
    IF NOT FOUND THEN
        RAISE 'the run has been cancelled or restarted' USING ERRCODE = 'PS004';
    END IF;
END $$;
