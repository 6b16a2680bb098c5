-- Applies the settings of every transaction. RDS Proxy pins a connection on SET, but not on a
-- function call, and these settings end with the transaction.
CREATE OR REPLACE FUNCTION configure_transaction() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- These free the locks of a client that stalls or vanishes.
    PERFORM set_config('idle_in_transaction_session_timeout', '15s', true),
            set_config('statement_timeout', '20s', true),
            set_config('tcp_keepalives_idle', '10', true),
            set_config('tcp_keepalives_interval', '5', true),
            set_config('tcp_keepalives_count', '3', true);
    -- A queue's statistics are always out of date, and so are those of a new search index. Both
    -- look small to the planner, which would then scan or sort all of one to read a page of it.
    PERFORM set_config('enable_bitmapscan', 'off', true),
            set_config('enable_seqscan', 'off', true),
            set_config('jit', 'off', true);
END $$;
