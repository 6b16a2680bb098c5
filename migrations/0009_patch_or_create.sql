-- A patch may create its document. When one fails, its replay has to do the same.
-- Every existing row passed the narrower check, so the table is not scanned again.
ALTER TABLE failures
    DROP CONSTRAINT failures_operation_check,
    ADD CONSTRAINT failures_operation_check
        CHECK (operation IN ('upsert', 'patch', 'patch_or_create', 'delete', 'reproject')) NOT VALID;
