-- Fills an empty recording with size.n requests on 8 threads, each with a sample in one of 500 stacks.
PRAGMA application_id = 0x63737452;
PRAGMA user_version = 1;

CREATE TEMP VIEW numbers AS
WITH RECURSIVE upto(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM upto LIMIT (SELECT n FROM size))
SELECT i FROM upto;
CREATE TEMP TABLE few AS SELECT i FROM numbers LIMIT 500;

INSERT INTO run (id, title, start_ns, end_ns, start_wall_ns, complete)
SELECT 1, 'synthetic', 0, (n + 8) * 50000, 1772398020000000000, 1 FROM size;
INSERT INTO streams (id, name, event, source, unit, period) VALUES
    (1, 'cpu', 'cpu-clock', 'synthetic', 'nanoseconds', 200000),
    (2, 'requests', 'requests', 'synthetic', 'events', 0);
INSERT INTO threads SELECT i, 100, 100 + i, 'worker' FROM few WHERE i <= 8;

INSERT INTO names SELECT i, 'function_' || i FROM few;
INSERT INTO frames SELECT i, 0, i FROM few;
INSERT INTO lines SELECT i, 0, i, 0, 0 FROM few;
INSERT INTO stacks SELECT i, i / 2, i FROM few;

INSERT INTO requests
SELECT 1 + i % 8, 0, i * 2654435761 % 999999999989, i * 50000, 100000 + i * 7919 % 199999, 0
FROM numbers;
INSERT INTO samples SELECT 1, 1 + i % 8, i * 50000 + 1000, 1, 200000, 1 + i * 31 % 499, 0 FROM numbers;
