package preflight

import (
	"fmt"
	"strings"

	"github.com/pgrush/pgrush/restore/internal/preflight/depend"
)

const columnsSQL = `SELECT attrelid, attname FROM pg_attribute WHERE attrelid = ANY ('{%s}'::oid[]) AND attnum > 0 AND NOT attisdropped`

// checkRefills stops a script that empties a table, and then has rows for a column that the table lacks.
func (c *checker) checkRefills(refills []depend.Refill) {
	if len(refills) == 0 {
		return
	}
	oids := make([]string, len(refills))
	for i, refill := range refills {
		oids[i] = refill.OID
	}
	answer := c.prober.Ask(fmt.Sprintf(columnsSQL, strings.Join(oids, ",")))[0]
	has := map[[2]string]bool{}
	for _, row := range answer.Rows {
		has[[2]string{row[0], row[1]}] = true
	}
	for _, refill := range refills {
		for _, column := range refill.Columns {
			if answer.Err == nil && !has[[2]string{refill.OID, column}] {
				c.report(Problem{
					Topic: NotCreatable, Name: dotted(refill.Table), Stops: true, Cure: "add that column first" + overrideCure,
					Message: fmt.Sprintf(`table "%s" would be emptied, and cannot be filled again: line %d: it has no column "%s"`, dotted(refill.Table), refill.Line, column),
				})
				return
			}
		}
	}
}
