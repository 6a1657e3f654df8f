-- What a fleet's store asks of its file. assets/schema.sql has the tables.

-- name: identity
SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
FROM pragma_application_id, pragma_user_version;
-- name: begin_read
BEGIN;
-- name: begin_write
BEGIN IMMEDIATE;
-- name: commit
COMMIT;
-- name: sweeps
SELECT sweeps FROM state;
-- name: series_count
SELECT series FROM state;

-- Storing an upload.

-- name: has_key
SELECT 1 FROM keys WHERE hour = ? AND key = ?;
-- name: hour_is_forgotten
SELECT used_hour < 0 OR used_hour IS NULL FROM key_hours WHERE hour = ?;
-- name: add_key
INSERT INTO keys VALUES (?, ?);
-- name: use_hour
INSERT INTO key_hours VALUES (?1, max(?1, ?2))
ON CONFLICT (hour) DO UPDATE SET used_hour = ?2 WHERE used_hour < ?2;
-- name: add_bucket
INSERT INTO buckets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?);
-- name: unsettle
INSERT OR IGNORE INTO unsettled VALUES (?, ?, ?);

-- name: find_series
SELECT id, last_day, first_host FROM series WHERE hash = ?;
-- name: touch_series
UPDATE series SET last_day = ?1 WHERE id = ?2 AND last_day < ?1;
-- name: add_series
INSERT INTO series VALUES (NULL, ?, ?, ?, ?);
-- name: count_series
UPDATE state SET series = series + ?;
-- name: add_label
INSERT INTO labels VALUES (?, ?, ?);
-- name: find_name
SELECT id, last_day, 0 FROM names WHERE hash = ?;
-- name: touch_name
UPDATE names SET last_day = ?1 WHERE id = ?2 AND last_day < ?1;
-- name: add_name
INSERT INTO names VALUES (NULL, ?, ?, ?);
-- name: find_module
SELECT id, last_day, 0 FROM modules WHERE hash = ?;
-- name: touch_module
UPDATE modules SET last_day = ?1 WHERE id = ?2 AND last_day < ?1;
-- name: add_module
INSERT INTO modules VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?);
-- name: find_frame
SELECT id, last_day, 0 FROM frames WHERE hash = ?;
-- name: touch_frame
UPDATE frames SET last_day = ?1 WHERE id = ?2 AND last_day < ?1;
-- name: add_frame
INSERT INTO frames VALUES (NULL, ?, ?, ?, ?);
-- name: find_stack
SELECT id, last_day, 0 FROM stacks WHERE hash = ?;
-- name: touch_stack
UPDATE stacks SET last_day = ?1 WHERE id = ?2 AND last_day < ?1;
-- name: add_stack
INSERT INTO stacks VALUES (NULL, ?, ?, ?, ?);
-- name: add_line
INSERT INTO lines VALUES (?, ?, ?, ?, ?);

-- Reading.

-- name: list
SELECT id, key, value FROM series JOIN labels ON labels.series = id
WHERE by_host = ? AND last_day >= ?;
-- name: first_host
SELECT first_host FROM series WHERE id = ?;
-- name: next_start
SELECT start_s, series FROM buckets WHERE tier = ? AND start_s >= ? ORDER BY start_s, series LIMIT 1;
-- name: rows_from
SELECT series, id FROM buckets WHERE tier = ? AND start_s = ? AND series >= ? ORDER BY series;
-- name: bucket
SELECT uploads, lost, dropped, worst_skew_ns, counts FROM buckets WHERE id = ?;
-- name: stack
SELECT thread, frames FROM stacks WHERE id = ?;
-- name: frame
SELECT module, offset FROM frames WHERE id = ?;
-- name: lines
SELECT function, file, line FROM lines WHERE frame = ? ORDER BY depth;
-- name: module
SELECT kind, path, build_id, start, end, file_offset FROM modules WHERE id = ?;
-- name: name
SELECT text FROM names WHERE id = ?;

-- Compacting.

-- name: rows_of
SELECT id FROM buckets WHERE tier = ? AND start_s = ? AND series = ? LIMIT ?;
-- name: drop_bucket
DELETE FROM buckets WHERE id = ?;
-- name: next_unsettled
SELECT start_s, series FROM unsettled WHERE tier = ? AND start_s < ? LIMIT 1;
-- name: settle
DELETE FROM unsettled WHERE tier = ? AND start_s = ? AND series = ?;
-- name: expire_buckets
DELETE FROM buckets WHERE id IN (SELECT id FROM buckets WHERE tier = ? AND start_s < ? LIMIT ?);
-- name: stale_hour
SELECT hour FROM key_hours WHERE used_hour < ? LIMIT 1;
-- name: forget_hour
UPDATE key_hours SET used_hour = iif(EXISTS (SELECT 1 FROM keys WHERE hour = ?1), -1, NULL)
WHERE hour = ?1;
-- name: forget_keys
DELETE FROM keys WHERE hour = ?1 AND key IN (SELECT key FROM keys WHERE hour = ?1 LIMIT ?2);
-- name: old_series
SELECT id FROM series WHERE by_host = ? AND last_day < ? LIMIT ?;
-- name: drop_series
DELETE FROM series WHERE id = ?;
-- name: drop_labels
DELETE FROM labels WHERE series = ?;
-- name: old_frames
SELECT id FROM frames WHERE last_day < ? LIMIT ?;
-- name: drop_frame
DELETE FROM frames WHERE id = ?;
-- name: drop_lines
DELETE FROM lines WHERE frame = ?;
-- name: sweep_stacks
DELETE FROM stacks WHERE id IN (SELECT id FROM stacks WHERE last_day < ? LIMIT ?);
-- name: sweep_modules
DELETE FROM modules WHERE id IN (SELECT id FROM modules WHERE last_day < ? LIMIT ?);
-- name: sweep_names
DELETE FROM names WHERE id IN (SELECT id FROM names WHERE last_day < ? LIMIT ?);
-- name: count_sweep
UPDATE state SET sweeps = sweeps + 1;
-- name: free_pages
PRAGMA freelist_count;
-- name: pages
PRAGMA page_count;
-- name: shrink
PRAGMA incremental_vacuum(512);
