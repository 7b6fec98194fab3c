package pages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/page/btree"
	"github.com/pgrush/pgrush/restore/internal/page/value"
	"github.com/pgrush/pgrush/restore/internal/plan/graph"
	"github.com/pgrush/pgrush/restore/internal/server/session"
	"github.com/pgrush/pgrush/restore/internal/sql/stmt"
)

// keyJob checks one foreign key, on one table or partition.
type keyJob struct {
	w       *Writer
	ctx     context.Context
	session *session.Session
	step    *graph.Step

	server        *server
	own, referred keySide
	// matchFull refuses a key of which only some columns are null.
	matchFull bool
}

// keySide is the columns of the key in one of its tables.
type keySide struct {
	table   *storedTable
	places  []int
	columns []btree.Column
}

// run takes the step that validates a key, or the dump's own statement.
func (j *keyJob) run(sql string) (applies bool, err error) {
	s := j.session
	if j.step.Action == graph.Build {
		if j.step.Substep == 0 {
			return false, nil
		}
		return true, j.validate()
	}
	key, validates := stmt.ParseForeignKey(s.Generator().Dialect(), sql)
	if !validates {
		return false, nil
	}
	return true, tentatively(s, func() (bool, error) {
		if err := s.Exec(key.NotValid); err != nil {
			return false, err
		}
		return true, j.validate()
	})
}

// keySQL gives a row for each pair of columns. Equal text has equal bytes under a deterministic collation.
const keySQL = `SELECT c.oid, confrelid, confmatchtype = 'f', (SELECT relkind = 'r' FROM pg_class WHERE oid = confrelid), own, referred,
	operator < 16384 AND coalesce(to_jsonb(c) ->> 'conperiod', 'false') = 'false' AND (SELECT oprname = '=' FROM pg_operator WHERE oid = operator)
	AND NOT EXISTS (SELECT FROM pg_attribute JOIN pg_collation l ON l.oid = attcollation
		WHERE (attrelid, attnum) IN ((conrelid, own), (confrelid, referred)) AND NOT collisdeterministic)
FROM pg_constraint c, unnest(conkey, confkey, conpfeqop) k(own, referred, operator) WHERE contype = 'f' AND conrelid = %s AND conname = %s`

func (j *keyJob) validate() error {
	s, oid := j.session, j.step.Table.OID
	own, referred := j.w.expected[j.step.Table.Name], j.w.expected[j.step.Shape.Other]
	defer own.endReading()
	defer referred.endReading()
	_, answers, err := inspect(s, append(storedQueries(oid), fmt.Sprintf(keySQL, oid, s.Generator().Dialect().Literal(j.step.Shape.Name)))...)
	if err != nil {
		return err
	}
	pairs := answers[4]
	if len(pairs) == 0 || pairs[0][3] != "t" {
		return doubt(reasonReferred)
	}
	j.own.table, j.matchFull = storedTableOf(answers, own), pairs[0][2] == "t"
	if j.server, answers, err = inspect(s, storedQueries(pairs[0][1])...); err != nil {
		return err
	}
	j.referred.table = storedTableOf(answers, referred)
	for _, pair := range pairs {
		if err := j.addPair(number(pair[4])-1, number(pair[5])-1, pair[6] == "t"); err != nil {
			return err
		}
	}
	if err := checkpoint(s); err != nil {
		return err
	}
	if err := j.compare(); err != nil {
		return err
	}
	return tentatively(s, func() (bool, error) {
		return true, s.Exec("UPDATE pg_catalog.pg_constraint SET convalidated = true WHERE oid = '" + pairs[0][0] + "'")
	})
}

func (j *keyJob) addPair(own, referred int, isPlain bool) error {
	ownClass, err := j.own.add(own)
	if err != nil {
		return err
	}
	referredClass, err := j.referred.add(referred)
	if err == nil && (!isPlain || ownClass != referredClass) {
		return doubtf(`column "%s" is not compared byte by byte`, j.own.table.columns[own].name)
	}
	return err
}

// add returns a name that is the same for columns whose keys can be compared.
func (side *keySide) add(place int) (class string, err error) {
	key, class, err := side.table.columns[place].asKey()
	if key.Wide = slices.Contains([]string{"int2_ops", "int4_ops", "int8_ops"}, class); key.Wide {
		class = "integer"
	}
	if key.Order == btree.Enum { // whose ranks differ from table to table
		key.Order = btree.Unsigned
	}
	key.NotNull = true // rows with nulls are passed over
	side.places, side.columns = append(side.places, place), append(side.columns, key)
	return class, err
}

// askedBlocks is the largest table whose keys are fetched from the server.
const askedBlocks = 512

// askReferred is for a small table that the server has loaded.
func (j *keyJob) askReferred(use rowUser) error {
	side, gen := &j.referred, j.session.Generator()
	if side.table.blocks > askedBlocks {
		return doubt(reasonReferred)
	}
	var names []string
	var encoders []value.Encoder
	for _, place := range side.places {
		c := &side.table.columns[place]
		stored, known := c.typ.stored(c.modifier, j.server.Server)
		if !known {
			return doubt(reasonType(c.name, c.typeName))
		}
		names, encoders = append(names, gen.Ident(c.name)), append(encoders, stored.NewEncoder())
	}
	list := strings.Join(names, ", ")
	answers, err := j.session.Inspect("SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3",
		"SELECT "+list+" FROM ONLY "+side.table.name+" WHERE ROW("+list+") IS NOT NULL")
	if err != nil {
		return err
	}
	values := make([][]byte, len(names))
	for _, row := range answers[1] {
		for i, text := range row {
			var header []byte
			if side.columns[i].Size == value.Variable {
				header = make([]byte, value.LongHeader)
			}
			var ok bool
			if values[i], ok = encoders[i](header, []byte(text)); !ok || !j.server.isValid([]byte(text)) {
				return doubt("a key of the table that it refers to is not one that pgrush is sure of")
			}
		}
		if err := use(values, 0, 0); err != nil {
			return err
		}
	}
	return nil
}
