package pages

import "fmt"

// The reasons that a run and a dry run both give for leaving an entry to the server.
const (
	reasonVersion     = "pages are written only for PostgreSQL 13 to 18"
	reasonSmall       = "it is too small to gain from pages"
	reasonUnlogged    = "it is unlogged"
	reasonInserts     = "its data is INSERT statements"
	reasonServersRows = "its table has no pages of pgrush's"
	reasonReferred    = "the table that it refers to is partitioned, or large and loaded by the server"
	reasonNotPlain    = "it is not a B-tree on plain columns alone"
)

// reasonType is for a column whose values have no encoder.
func reasonType(column, typ string) string {
	return fmt.Sprintf(`column "%s" has type %s`, column, typ)
}

// reasonComputed is for a column that the rows do not hold.
func reasonComputed(column string) string {
	return fmt.Sprintf(`column "%s" is generated, or missing from the data`, column)
}

// reasonKeyType is for a column whose order is not known.
func reasonKeyType(column, typ string) string {
	return fmt.Sprintf(`column "%s", of type %s, is not of fixed width or sorted by bytes`, column, typ)
}
