-- The dead letters that the API lists and replays. A rejection counts only while it has a receipt
-- and its collection is live.
CREATE OR REPLACE VIEW listed_failures AS
SELECT * FROM dead_letters d
WHERE job_id IS NOT NULL
  AND (collection_id IS NULL OR (SELECT state = 'live' FROM collections WHERE id = d.collection_id));
