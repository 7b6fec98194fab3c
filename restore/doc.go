// Package restore restores PostgreSQL archives, as pg_restore does.
//
// [Run] restores into a database or a new [DataDir], and [Drill] proves that it could.
// [Script] and [List] write what pg_restore -f and -l would, [Verify] checks an archive
// without a server, [DryRun] says what Run would do, and [Compare] what differs between a dump and a database.
// All take the same [Options]. The package never prints:
// messages arrive as events, and the account of a run is its [Report].
//
// Restoring an archive runs SQL that the archive's author chose.
package restore
