// Package ledger keeps the record of a resumable restore in the target database.
//
// Each record is written in the transaction of the work that it describes, so
// the two survive or vanish together.
package ledger

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/diag"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// format numbers the tables below, the kinds of step and the JSON of Failure.
// Every later release must read, or migrate, every earlier format.
//
// Format 2 has the same tables as 1, and more kinds. A release that knows only
// format 1 would pass over them, and load rows twice. Format 3 adds the kinds
// that say which data was loaded and from which file, and knows the list of a script by its content.
const format = 3

const (
	schema = selection.LedgerSchema

	// A crash empties the unlogged table, as it does the archive's own. The tables
	// of one row have no index and no TOAST table, since each would cost a flush.
	createSQL = `CREATE SCHEMA ` + schema + `;
CREATE TABLE ` + schema + `.run (format int NOT NULL, archive varchar(64) NOT NULL, options varchar(256) NOT NULL);
CREATE TABLE ` + schema + `.step (kind text, dump_id int, row_count bigint NOT NULL, undefined boolean NOT NULL,
	failures bytea NOT NULL, PRIMARY KEY (kind, dump_id));
CREATE UNLOGGED TABLE ` + schema + `.uptime (intact boolean NOT NULL);` + ClearCrashSQL

	// ClearCrashSQL notes that the damage of a crash has been dealt with.
	ClearCrashSQL = `INSERT INTO ` + schema + `.uptime VALUES (true);`

	// MarkDamagedSQL says of every load from an unchecked stream that the stream was damaged.
	MarkDamagedSQL = `UPDATE ` + schema + `.step SET kind = '` + string(Damaged) + `' WHERE kind = '` + string(Unchecked) + `'`

	// ByHand is how a user removes a ledger.
	ByHand = "run DROP SCHEMA " + schema + " CASCADE"
	// StartOver is the way out of a ledger that does not fit.
	StartOver = ByHand + " in the target and restore with --clean, or restore into a new database"
)

// Conn runs SQL in the target database.
type Conn interface {
	Query(sql string) ([][]string, error)
	Exec(sql string) error
}

// Record is a finished step.
type Record struct {
	Key  Key
	Rows int64
	// Undefined says that the entry's own SQL failed, so its object is not this run's.
	Undefined bool
	Failures  []diag.Failure
}

// Identity tells one restore from another.
type Identity struct {
	Archive, Options string
	// DumpName is the one that the dump had in its folder, if any. Only --latest goes by it.
	DumpName string
}

// Ledger is what an earlier run left.
type Ledger struct {
	Identity Identity
	Records  []Record
	// Crashed says that unlogged tables have been emptied since.
	Crashed bool
	// Outdated says that it has an earlier format, and needs Migrate before anything is written.
	Outdated bool
}

// Exists reports whether the database has a ledger.
func Exists(c Conn) (bool, error) {
	rows, err := c.Query(`SELECT FROM pg_catalog.pg_namespace WHERE nspname = '` + schema + `'`)
	return len(rows) > 0, err
}

// Read returns the database's ledger, or nil if it has none.
func Read(c Conn) (*Ledger, error) {
	exists, err := Exists(c)
	if !exists {
		return nil, err
	}
	l, err := read(c)
	if err != nil && !errors.Is(err, diag.ErrConnectionLost) {
		err = diag.Refusef("could not read the ledger in schema %s: %w; to start over, %s", schema, err, StartOver)
	}
	return l, err
}

func read(c Conn) (*Ledger, error) {
	version, err := c.Query(`SELECT format FROM ` + schema + `.run`)
	if err != nil {
		return nil, err
	}
	if len(version) == 0 {
		return nil, errors.New("it is empty; a server crash does that to a ledger which is unlogged, to keep it from subscribers")
	}
	if len(version) != 1 {
		return nil, errors.New("it does not name one restore")
	}
	written, _ := strconv.Atoi(version[0][0])
	if written < 1 || written > format {
		return nil, fmt.Errorf("it has format %s and this release knows only those up to %d, so use the release that wrote it", version[0][0], format)
	}
	run, err := c.Query(`SELECT archive, options, EXISTS (SELECT FROM ` + schema + `.uptime) FROM ` + schema + `.run`)
	if err != nil {
		return nil, err
	}
	steps, err := c.Query(`SELECT kind, dump_id, row_count, undefined, pg_catalog.encode(failures, 'hex') FROM ` + schema + `.step`)
	if err != nil {
		return nil, err
	}
	l := &Ledger{Identity: Identity{Archive: run[0][0], Options: run[0][1]}, Crashed: run[0][2] != "t", Outdated: written < format, Records: make([]Record, len(steps))}
	for i, row := range steps {
		r := &l.Records[i]
		r.Key.Kind, r.Undefined = Kind(row[0]), row[3] == "t"
		r.Key.DumpID, _ = strconv.Atoi(row[1])
		r.Rows, _ = strconv.ParseInt(row[2], 10, 64)
		if failures, _ := hex.DecodeString(row[4]); len(failures) > 0 {
			if err := json.Unmarshal(failures, &r.Failures); err != nil {
				return nil, fmt.Errorf("the errors of entry %d: %w", r.Key.DumpID, err)
			}
		}
	}
	l.takeDumpName()
	return l, nil
}

// Migrate brings a ledger of an earlier format up to date. Its records keep their meaning.
func Migrate(c Conn, id Identity) error {
	return c.Exec(fmt.Sprintf(`UPDATE %s.run SET format = %d, options = '%s'`, schema, format, id.Options))
}

// HasCrashed reports whether a crash has emptied the unlogged tables since the ledger was made or repaired.
func HasCrashed(c Conn) (bool, error) {
	rows, err := c.Query(`SELECT FROM ` + schema + `.uptime`)
	return err == nil && len(rows) == 0, err
}

// HalfDone returns the entries of which only a part is committed.
func (l *Ledger) HalfDone() (dumpIDs []int) {
	has := map[Key]bool{}
	for _, r := range l.Records {
		has[r.Key] = true
	}
	for _, r := range l.Records {
		if id := r.Key.DumpID; r.Key.IsPartial() && !has[Key{Loaded, id}] || r.Key.Kind == Built && !has[Key{Defined, id}] {
			dumpIDs = append(dumpIDs, id)
		}
	}
	return dumpIDs
}

// Create makes the ledger in one query, so wholly or not at all. See IsDecoded for unlogged.
func Create(c Conn, id Identity, done []Record, unlogged bool) error {
	create := createSQL
	if unlogged {
		create += unlogSQL
	}
	around, err := readSurroundings(c)
	if err == nil {
		run := fmt.Sprintf(`INSERT INTO %s.run VALUES (%d, '%s', '%s');`, schema, format, id.Archive, id.Options)
		err = c.Exec(around.withoutEventTriggers(create + run + InsertSQL(slices.Concat(id.dumpNameRecord(), done)) + around.revokeDefaults))
	}
	if err != nil && !errors.Is(err, diag.ErrConnectionLost) {
		err = diag.Refusef("--resume could not create its ledger: %w; grant CREATE on the database, or run without --resume", err)
	}
	return err
}

// Remove drops the ledger inside the caller's transaction.
func Remove(c Conn) error {
	_, err := RemoveIfAny(c)
	return err
}

// RemoveIfAny is Remove, and reports whether there was a ledger.
func RemoveIfAny(c Conn) (existed bool, err error) {
	around, err := readSurroundings(c)
	if err != nil || !around.hasLedger {
		return false, err
	}
	return true, c.Exec(around.withoutEventTriggers(`DROP SCHEMA ` + schema + ` CASCADE;`))
}

// InsertSQL returns the statement that adds or replaces records. It is ASCII, so it holds in any client encoding.
func InsertSQL(records []Record) string {
	if len(records) == 0 {
		return ""
	}
	values := make([]string, len(records))
	for i, r := range records {
		failures := "''"
		if len(r.Failures) > 0 {
			text, _ := json.Marshal(r.Failures) // strings and booleans always marshal
			failures = fmt.Sprintf("pg_catalog.decode('%x', 'hex')", text)
		}
		values[i] = fmt.Sprintf(`('%s', %d, %d, %t, %s)`, r.Key.Kind, r.Key.DumpID, r.Rows, r.Undefined, failures)
	}
	return `INSERT INTO ` + schema + `.step VALUES ` + strings.Join(values, ", ") +
		` ON CONFLICT (kind, dump_id) DO UPDATE SET row_count = excluded.row_count, failures = excluded.failures;`
}

// DeleteSQL returns the statement that removes a step, so that it is done again.
func DeleteSQL(key Key) string {
	return fmt.Sprintf(`DELETE FROM %s.step WHERE kind = '%s' AND dump_id = %d;`, schema, key.Kind, key.DumpID)
}

// AgeSQL returns the query for how many transactions ago the latest of some steps was recorded.
func AgeSQL(keys ...Key) string {
	rows := make([]string, len(keys))
	for i, key := range keys {
		rows[i] = fmt.Sprintf("('%s', %d)", key.Kind, key.DumpID)
	}
	return `SELECT pg_catalog.min(pg_catalog.age(xmin)) FROM ` + schema + `.step WHERE (kind, dump_id) IN (VALUES ` + strings.Join(rows, ", ") + `)`
}
