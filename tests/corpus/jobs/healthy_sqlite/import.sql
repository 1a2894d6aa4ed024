-- A file is imported into a database in memory, and a second table is derived from it. Memory rises
-- steadily to the end, as in a leak, but it fits.
CREATE TABLE events(id INTEGER PRIMARY KEY, sensor TEXT, payload TEXT);
.import --csv events.csv events
CREATE TABLE frames AS SELECT id, payload || payload || payload || payload AS frame FROM events;
SELECT count(*) FROM frames;
