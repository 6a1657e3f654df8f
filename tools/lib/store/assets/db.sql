-- Statements that every connection has.

-- name: computed_columns
SELECT count(*) FROM sqlite_schema AS tables, pragma_table_xinfo(tables.name)
WHERE tables.type = 'table' AND rootpage AND hidden;
