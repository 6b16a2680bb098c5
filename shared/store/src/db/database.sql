-- Applies the settings of every transaction. RDS Proxy pins a connection on SET, but not on a
-- function call, and these settings end with the transaction.
CREATE OR REPLACE FUNCTION configure_transaction() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- These free the locks of a client that stalls or vanishes, and bound the wait for them.
    PERFORM set_config('idle_in_transaction_session_timeout', '15s', true),
            set_config('statement_timeout', '20s', true),
            set_config('lock_timeout', '10s', true),
            set_config('tcp_keepalives_idle', '10', true),
            set_config('tcp_keepalives_interval', '5', true),
            set_config('tcp_keepalives_count', '3', true);
    -- A queue's statistics are always out of date, and so are those of a new search index. Both
    -- look small to the planner, which would then scan or sort all of one to read a page of it.
    PERFORM set_config('enable_bitmapscan', 'off', true),
            set_config('enable_seqscan', 'off', true),
            set_config('jit', 'off', true);
END $$;

-- The time now. `clock()` is the time at which the statement began, before it waited for any lock.
CREATE OR REPLACE FUNCTION running_clock() RETURNS timestamptz
LANGUAGE sql AS 'SELECT clock() + (clock_timestamp() - statement_timestamp())';

-- The advisory lock of one of 16 stripes: of an index's document ids, or of an organization's counts.
CREATE OR REPLACE FUNCTION stripe_lock(owner uuid, stripe integer) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT uuid_hash_extended(owner, 0) # stripe';

-- Locks these stripes, which are in ascending order to rule out deadlocks, or all if that is null.
CREATE OR REPLACE FUNCTION lock_stripes(owner uuid, stripes integer[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(stripe_lock(owner, stripe))
    FROM unnest(coalesce(stripes, '{0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15}')) AS stripe;
END $$;
