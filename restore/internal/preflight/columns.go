package preflight

import "strings"

// Older servers lack the column that is read through JSON.
const storedColumnsSQL = `SELECT attrelid, attname, coalesce(to_jsonb(a) ->> 'attgenerated' <> '', false) FROM pg_attribute a
WHERE attrelid = ANY ('{@}') AND attnum > 0 AND NOT attisdropped`

// checkColumns finds the tables of the target that can no longer take the columns which were dumped.
func (c *checker) checkColumns() {
	if len(c.in.Before)+len(c.in.BeforeData) > 0 {
		return // the user's SQL may change them
	}
	var loads []load
	var oids []string
	replaced := c.replacedTables()
	for _, it := range c.in.Items {
		if l, isLoad := c.loadOf(it); isLoad && l.columns != nil && c.target.relations[l.table].isTable() && !replaced[l.table] {
			loads, oids = append(loads, l), append(oids, c.target.relations[l.table].oid)
		}
	}
	if len(loads) == 0 {
		return
	}
	type column struct{ table, name string }
	generated := map[column]bool{}
	for _, row := range c.prober.Rows(strings.Replace(storedColumnsSQL, "@", strings.Join(oids, ","), 1)) {
		generated[column{row[0], row[1]}] = row[2] == "t"
	}
	for i, l := range loads {
		for _, name := range l.columns {
			isGenerated, exists := generated[column{oids[i], name}]
			if len(generated) > 0 && !exists || isGenerated && !l.item.Rows.OnlyMissing {
				c.reportColumn(l, name, isGenerated)
				break
			}
		}
	}
}

func (c *checker) reportColumn(l load, column string, isGenerated bool) {
	table := dotted(l.table)
	p := Problem{
		Topic: OtherColumns, Name: table, Fails: []Class{Data},
		Message: `table "` + table + `" lacks the dump's column "` + column + `", so none of its rows can be loaded`,
		Cure:    "add the column again, or restore a copy of the table with -t and --into-schema=NAME",
	}
	if isGenerated {
		p.Message = `column "` + column + `" of table "` + table + `" is generated, and the dump has values for it, so none of its rows can be loaded`
		p.Cure = "pass --on-conflict-do-nothing, which leaves such a column to the server"
	}
	c.report(p)
}
