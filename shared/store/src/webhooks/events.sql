-- An id as the API shows it.
CREATE OR REPLACE FUNCTION shown_id(prefix text, id uuid) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT prefix || '_' || replace(id::text, '-', '') $$;

-- Whether a connector has missed three heartbeats in a row.
CREATE OR REPLACE FUNCTION is_silent(n connectors) RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT coalesce(n.heartbeat_at + n.interval_seconds * interval '3 seconds' < clock(), false) $$;

-- Stores an event for each of an organization's webhooks that has asked for it, and returns whether there
-- was any. An event with an `occasion` is stored only once. Its data never holds a document's id or values.
CREATE OR REPLACE FUNCTION announce(owner uuid, event text, details jsonb, with_occasion text) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO deliveries (webhook_id, event_type, data, occasion)
    SELECT id, event, details::text, with_occasion FROM webhooks
    WHERE organization_id = owner AND event = ANY (events) ORDER BY id
    ON CONFLICT DO NOTHING;
    RETURN FOUND;
END $$;

-- The same for an event about an index, whose id and slug are added to its data.
CREATE OR REPLACE FUNCTION announce_for_index(of_index uuid, event text, details jsonb, with_occasion text)
RETURNS boolean LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN coalesce((
        SELECT announce(organization_id, event,
                        details || jsonb_build_object('indexId', shown_id('idx', id), 'index', slug), with_occasion)
        FROM indexes WHERE id = of_index), false);
END $$;

-- Announces a job that has just ended, with the status that `JobRecord` gives it. A run that only checks or
-- copies documents is complete even if some of them have failed.
CREATE OR REPLACE FUNCTION announce_job(job uuid, error text) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        SELECT announce_for_index(
            index_id, CASE WHEN has_failed THEN 'job.failed' ELSE 'job.completed' END,
            jsonb_strip_nulls(jsonb_build_object(
                'jobId', shown_id('job', id), 'kind', kind, 'importId', shown_id('imp', import_id),
                'status', CASE WHEN has_failed THEN 'failed' ELSE 'complete' END,
                'errorCode', substring(error FROM '"code" ?: ?"([a-z_]+)"'))),
            NULL)
        FROM jobs, LATERAL (
            SELECT error IS NOT NULL
                OR kind IN ('upsert', 'patch', 'delete', 'replay', 'delete_by_filter', 'update_by_filter', 'undo', 'restore')
                   AND (SELECT true FROM failed_receipts WHERE job_id = job LIMIT 1) IS NOT NULL AS has_failed) status
        WHERE id = job);
END $$;

-- Whether an index's organization has any webhook. Without one, a job's end costs only this.
CREATE OR REPLACE FUNCTION has_webhooks(of_index uuid) RETURNS boolean
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (SELECT true FROM webhooks
            WHERE organization_id = (SELECT organization_id FROM indexes WHERE id = of_index) LIMIT 1) IS NOT NULL;
END $$;

-- Announces those of an index's jobs that are requests and have no pending write left. The caller has just
-- made the jobs, or has taken writes of theirs out of the outbox under the index's lease.
CREATE OR REPLACE FUNCTION announce_ended_jobs(of_index uuid, jobs uuid[]) RETURNS boolean
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF NOT has_webhooks(of_index) THEN
        RETURN false;
    END IF;
    RETURN (SELECT coalesce(bool_or(announce_job(job, NULL)), false)
            FROM (SELECT DISTINCT unnest(jobs) AS job ORDER BY 1) named
            WHERE (SELECT true FROM outbox WHERE job_id = job LIMIT 1) IS NULL
              AND (SELECT true FROM runs WHERE job_id = job) IS NULL);
END $$;

-- Announces, once in a month, that an organization has used most of one of its plan's limits.
CREATE OR REPLACE FUNCTION announce_quota(payer uuid, quota text, used bigint, allowed bigint) RETURNS boolean
LANGUAGE sql AS $$
    SELECT CASE WHEN used >= 0.8 * allowed THEN announce(
        payer, 'quota.nearly_spent', jsonb_build_object('quota', quota, 'used', least(used, allowed), 'limit', allowed),
        concat_ws(' ', quota, allowed, this_month())) ELSE false END
$$;

-- Many statements end a run or mark a collection as lost, so triggers announce those. A run's waits for
-- the commit, by when its error and its failed receipts are all stored. No one waits for a chore's success.
CREATE OR REPLACE FUNCTION announce_ended_run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF has_webhooks(NEW.index_id) THEN
        PERFORM announce_job(job_id, error) FROM runs
        WHERE job_id = NEW.job_id AND ended_at IS NOT NULL AND (error IS NOT NULL OR NOT is_chore);
    END IF;
    RETURN NULL;
END $$;
DROP TRIGGER IF EXISTS announce_end ON runs;
CREATE CONSTRAINT TRIGGER announce_end AFTER UPDATE OF ended_at ON runs INITIALLY DEFERRED
FOR EACH ROW WHEN (OLD.ended_at IS NULL AND NEW.ended_at IS NOT NULL) EXECUTE FUNCTION announce_ended_run();

CREATE OR REPLACE FUNCTION announce_lost_collection() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce_for_index(NEW.index_id, 'index.lost', '{}', NULL);
    RETURN NULL;
END $$;
DROP TRIGGER IF EXISTS announce_loss ON collections;
CREATE TRIGGER announce_loss AFTER UPDATE OF health ON collections
FOR EACH ROW WHEN (OLD.health <> 'lost' AND NEW.health = 'lost' AND NEW.state = 'live')
EXECUTE FUNCTION announce_lost_collection();
