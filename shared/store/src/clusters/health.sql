-- The faults that are believed now. An API process repeats its report for as long as it has the fault,
-- and one that has been shut down can withdraw nothing, so those expire.
CREATE OR REPLACE VIEW current_cluster_faults AS
SELECT f.* FROM cluster_faults f JOIN clusters c ON c.id = f.cluster_id
WHERE c.removed_at IS NULL AND (f.role = 'worker' OR f.noted_at > clock() - interval '3 minutes');
