-- A target in the middle of restoring ledger-format-2-script.dump, which is plain SQL.
-- Never edit this file: it stands for what users have stored.
CREATE SCHEMA pgrush_ledger;
CREATE TABLE pgrush_ledger.run (format int PRIMARY KEY, archive text NOT NULL, options text NOT NULL);
CREATE TABLE pgrush_ledger.step (kind text, dump_id int, row_count bigint NOT NULL, undefined boolean NOT NULL,
  failures bytea NOT NULL, PRIMARY KEY (kind, dump_id));
CREATE UNLOGGED TABLE pgrush_ledger.uptime (intact boolean PRIMARY KEY);
INSERT INTO pgrush_ledger.uptime VALUES (true);
INSERT INTO pgrush_ledger.run VALUES (2, 'plain SQL', 'f3d91db55c98664f19c21a29e3f465895a0fb95adca626685a8d3256bacc1cfd');
INSERT INTO pgrush_ledger.step VALUES
  ('define', 1, 0, false, ''), ('define', 2, 0, false, ''), ('define', 3, 0, false, ''), ('define', 4, 0, false, ''),
  ('digest', 1, 3844760925270550055, false, ''), ('digest', 2, 8740750546220914681, false, ''), ('digest', 3, 8788417754135360404, false, ''),
  ('digest', 4, 8248814640019752433, false, ''), ('digest', 5, 8249117998255366965, false, ''), ('digest', 6, 7605578698303017614, false, ''),
  ('digest', 7, 4558767109106444090, false, ''),
  ('load', 5, 3, false, ''), ('load', 6, 1, false, ''), ('load', 7, 1, false, '');

CREATE TABLE kept (id int NOT NULL);
INSERT INTO kept VALUES (1), (2), (3);
CREATE TABLE log (id int);
INSERT INTO log VALUES (1);
CREATE TABLE log_old () INHERITS (log);
INSERT INTO log_old VALUES (2);
CREATE TABLE pending (id int);
