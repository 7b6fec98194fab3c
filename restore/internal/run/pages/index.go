package pages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/page"
	"github.com/pgrush/pgrush/restore/internal/page/btree"
	"github.com/pgrush/pgrush/restore/internal/plan/catalog"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/run/extsort"
	"github.com/pgrush/pgrush/restore/internal/run/pages/relfile"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
	"github.com/pgrush/pgrush/uring"
)

// indexJob builds one index.
type indexJob struct {
	w       *Writer
	ctx     context.Context
	session *session.Session
	step    *graph.Step

	sql    string
	server *server
	table  *storedTable
	// emptyFile numbers a file without rows, which stands in for the table's. file numbers the index's.
	emptyFile, file string

	// The rest is learnt from the empty index.
	index  btree.Index
	places []int // of its columns among the table's
	path   string
	meta   []byte

	rows, blocks int
}

const newFileSQL = "SELECT pg_nextoid('pg_class', 'oid', 'pg_class_oid_index') FROM generate_series(1, 2)"

func (j *indexJob) run(sql string) (applies bool, err error) {
	s := j.session
	dialect := s.Generator().Dialect()
	switch shape := stmt.ParseShape(dialect, sql, j.step.Item.Namespace.String); {
	case sql == j.step.Shape.Build: // the index of a key, which is built ahead of it
	case shape.Kind != stmt.Index && shape.Kind != stmt.Key || shape.Name != j.step.Shape.Name:
		return false, nil
	case shape.Computed:
		return true, doubt(reasonNotPlain)
	case !stmt.OnlyMarksIndex(dialect, sql):
		return true, doubt("its entry has statements that may need the table's rows")
	}
	expected := j.w.expected[j.step.Table.Name]
	analyzes := expected.startIndex() && !j.step.Table.IsParent // whose child may be on another server
	defer expected.endReading()
	server, answers, err := inspect(s, append(storedQueries(j.step.Table.OID), newFileSQL)...)
	if err != nil {
		return true, err
	}
	j.sql, j.server, j.table, j.emptyFile, j.file = sql, server, storedTableOf(answers, expected), answers[4][0][0], answers[4][1][0]
	files, empty := j.w.cfg.Files, path.Join(path.Dir(j.table.path), j.emptyFile)
	if err := create(files, empty); err != nil {
		return true, err
	}
	defer files.RemoveOnceStopped(empty)
	if err := tentatively(s, func() (bool, error) { return false, j.tryOut() }); err != nil {
		return true, err
	}
	if err := create(files, j.path); err != nil {
		return true, err
	}
	if err = checkpoint(s); err == nil {
		analysis := j.w.analyzeMeanwhile(s, j.table, analyzes)
		err = j.build()
		err = cmp.Or(<-analysis, err)
	}
	if err == nil {
		err = tentatively(s, func() (bool, error) { return true, j.attach() })
	}
	if err != nil {
		files.RemoveOnceStopped(j.path)
	}
	return true, err
}

func create(files Files, path string) error {
	file, err := files.OpenRelation(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	return file.Close()
}

// createEmpty runs the dump's statement while the table looks empty to this transaction.
func (j *indexJob) createEmpty() error {
	s, t := j.session, j.table
	// Three sessions that wait for one row of pg_class can deadlock, so they queue at an advisory lock.
	const hideRows = `LOCK TABLE ONLY %s IN SHARE MODE; SELECT pg_catalog.pg_advisory_xact_lock(%[2]s);
		UPDATE pg_catalog.pg_class SET relfilenode = '%[3]s' WHERE oid = '%[2]s'`
	if err := s.Exec(fmt.Sprintf(hideRows, t.name, t.oid, j.emptyFile)); err != nil {
		return err
	}
	return s.Exec(j.sql)
}

// ofIndex is the FROM clause for the new index.
func (j *indexJob) ofIndex(more string) string {
	return " FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class c ON c.oid = indexrelid " + more +
		" WHERE indrelid = '" + j.table.oid + "' AND c.relname = " + j.session.Generator().Dialect().Literal(j.step.Shape.Name)
}

var (
	indexSQL = `SELECT pg_relation_filepath(c.oid), relam = 403 AND indexprs IS NULL AND indpred IS NULL AND indnatts = indnkeyatts AND NOT indisexclusion,
	indisunique, to_jsonb(i) ->> 'indnullsnotdistinct', ` + optionSQL("fillfactor") + `, ` + optionSQL("deduplicate_items") + `::bool, indisprimary`

	// A collation sorts by bytes if it is C or POSIX, or the builtin provider's.
	keysSQL = `SELECT attnum, flags, (SELECT opcname FROM pg_opclass WHERE oid = class AND oid < 16384), CASE coll
	WHEN 0 THEN true
	WHEN 100 THEN (SELECT CASE coalesce(to_jsonb(d) ->> 'datlocprovider', 'c') WHEN 'c' THEN datcollate IN ('C', 'POSIX') ELSE to_jsonb(d) ->> 'datlocprovider' = 'b' END
		FROM pg_database d WHERE datname = current_database())
	ELSE (SELECT collprovider = 'b' OR collprovider = 'c' AND collcollate IN ('C', 'POSIX') FROM pg_collation WHERE oid = coll) END`
	keysFrom = ", unnest(indkey::int2[], indoption::int2[], indclass::oid[], indcollation::oid[]) WITH ORDINALITY k(attnum, flags, class, coll, place)"
)

// tryOut learns from the server what the statement means. The caller rolls it back.
func (j *indexJob) tryOut() error {
	if err := j.createEmpty(); err != nil {
		return err
	}
	answers, err := j.session.Inspect(indexSQL+j.ofIndex(""), keysSQL+j.ofIndex(keysFrom)+" ORDER BY place")
	if err != nil {
		return err
	}
	if len(answers[0]) != 1 || answers[0][0][1] != "t" {
		return doubt(reasonNotPlain)
	}
	row := answers[0][0]
	j.index = btree.Index{Unique: row[2] == "t", NullsAreEqual: row[3] == "true", FillFactor: cmp.Or(number(row[4]), 90)}
	if err := j.readKeys(answers[1], row[6] == "t"); err != nil {
		return err
	}
	j.path, j.meta = path.Join(path.Dir(row[0]), j.file), uring.AlignedBuffer(page.Size)
	empty := j.w.disk.Small(row[0])
	read := empty.Read(0, j.meta)
	if err := errors.Join(read.Wait(), empty.Close()); err != nil {
		return err
	}
	mayDeduplicate, known := btree.ReadMeta(page.At(j.meta, 0))
	if j.index.Deduplicate = mayDeduplicate && !j.index.Unique && row[5] != "f"; !known {
		return doubt("the server's B-trees have another layout")
	}
	return nil
}

func (j *indexJob) readKeys(keys catalog.Rows, isPrimary bool) error {
	const descending, nullsFirst = 1, 2
	for _, row := range keys {
		place, flags := number(row[0])-1, number(row[1])
		c := &j.table.columns[place]
		key, class, err := c.asKey()
		if err != nil {
			return err
		}
		given := strings.Replace(row[2], "varchar", "text", 1)
		if byBytes := strings.Replace(class, "_ops", "_pattern_ops", 1); given != byBytes && (given != class || row[3] != "t") {
			return doubt(reasonKeyType(c.name, c.typeName))
		}
		// A primary key makes its columns NOT NULL, which the empty table has let pass.
		key.NotNull, key.Descending, key.NullsFirst = key.NotNull || isPrimary, flags&descending != 0, flags&nullsFirst != 0
		j.index.Columns, j.places = append(j.index.Columns, key), append(j.places, place)
	}
	return nil
}

// build first takes the rows to be in order, as those of a primary key often are.
func (j *indexJob) build() error {
	space := <-j.w.workspaces
	defer func() { j.w.workspaces <- space }()
	err := j.write(space, func(add entryUser) error { return j.eachEntry(space, add) })
	if errors.Is(err, btree.ErrOrder) {
		sorter := extsort.New(space.sort, j.w.cfg.Files.Temporary)
		defer sorter.Close()
		if err = j.w.cfg.Files.Empty(j.path); err == nil {
			err = j.eachEntry(space, sorter.Add)
		}
		if err == nil {
			err = j.write(space, func(add entryUser) error { return j.eachSorted(sorter, add) })
		}
	}
	if errors.Is(err, btree.ErrDuplicate) {
		return doubt(err.Error())
	}
	return err
}

type entryUser func(key, entry []byte) error

func (j *indexJob) eachEntry(space *workspace, use entryUser) error {
	var key, entry []byte
	j.rows = 0
	return j.w.scan(j.ctx, j.table, j.places, space.in, func(values [][]byte, block uint32, pointer int) error {
		var hasKey, hasEntry bool
		key, hasKey = btree.AppendKey(key[:0], j.index.Columns, values)
		entry, hasEntry = btree.AppendEntry(entry[:0], j.index.Columns, values, block, pointer)
		if j.rows++; !hasKey || !hasEntry {
			return doubt("a key is longer than about 500 bytes, is compressed, or must not be null")
		}
		return use(key, entry)
	})
}

// cancelStride is how many sorted records pass between two looks at the context.
const cancelStride = 1 << 16

func (j *indexJob) eachSorted(sorter *extsort.Sorter, use entryUser) error {
	err := sorter.Sort()
	for n := 0; err == nil; n++ {
		var key, entry []byte
		if key, entry, err = sorter.Next(); errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(key, entry)
		}
		if err == nil && n%cancelStride == 0 {
			err = j.ctx.Err()
		}
	}
	return err
}

func (j *indexJob) write(space *workspace, entries func(entryUser) error) (err error) {
	files := j.w.disk.Relation(j.path)
	out := files.Append(1, space.out, j.server.checksums)
	defer func() {
		out.Abandon()
		err = errors.Join(err, files.Close())
	}()
	builder := btree.NewBuilder(j.index, out.Next)
	if err := entries(builder.Add); err != nil {
		return err
	}
	if err := builder.Finish(page.At(j.meta, 0)); err != nil {
		return err
	}
	if j.server.checksums {
		relfile.SetChecksums(0, j.meta)
	}
	meta := files.Write(0, j.meta)
	pages, err := out.Finish()
	j.blocks = 1 + pages
	return errors.Join(err, meta.Wait())
}

// attach creates the index again, gives it and the table their files, and sets the sizes as a build does.
func (j *indexJob) attach() error {
	if err := j.createEmpty(); err != nil {
		return err
	}
	s, t := j.session, j.table
	created, err := s.Query("SELECT c.oid, pg_catalog.pg_relation_filepath(c.oid)" + j.ofIndex(""))
	if err != nil {
		return err
	}
	visible := fmt.Sprint(", relallvisible = ", t.blocks)
	if j.server.Major >= 18 {
		visible += fmt.Sprint(", relallfrozen = ", t.blocks)
	}
	const update = "UPDATE pg_catalog.pg_class SET relfilenode = '%s', relpages = %d, reltuples = %d%s WHERE oid = '%s';"
	j.w.cfg.Files.RemoveOnceStopped(created[0][1])
	return s.Exec(fmt.Sprintf(update, t.fileNumber, t.blocks, j.rows, visible, t.oid) + fmt.Sprintf(update, j.file, j.blocks, j.rows, "", created[0][0]))
}
