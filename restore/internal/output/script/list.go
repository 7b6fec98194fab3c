package script

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
)

// List writes the table of contents: the wanted entries or, if verbose, all of
// them with their dependencies.
func List(ctx context.Context, w io.Writer, toc *archive.TOC, sel *selection.Selection, verbose bool) error {
	out := newOutput(w)
	out.print(";\n; Archive created at ", timestamp(toc.Created), "\n")
	out.field("dbname", toc.Database)
	out.field("TOC Entries", strconv.Itoa(len(toc.Entries)))
	out.field("Compression", toc.Compression.String())
	out.field("Dump Version", toc.Version.String())
	out.field("Format", strings.ToUpper(toc.Format.String()))
	out.field("Integer", fmt.Sprint(toc.IntSize, " bytes"))
	out.field("Offset", fmt.Sprint(toc.OffsetSize, " bytes"))
	out.field("Dumped from database version", toc.ServerVersion)
	out.field("Dumped by pg_dump version", toc.DumpVersion)
	out.print(listTitle)
	for _, it := range sel.Items {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		out.listItem(it, verbose)
	}
	return out.flush()
}

const listTitle = ";\n;\n; Selected TOC Entries:\n;\n"

func (o *output) field(name, value string) { o.print(";     ", name, ": ", oneLine(value), "\n") }

func (o *output) listItem(it *selection.Item, verbose bool) {
	if verbose || it.Wanted() {
		o.print(strconv.Itoa(it.DumpID), "; ", formatOID(it.TableOID), " ", formatOID(it.OID), " ", oneLine(it.Desc),
			" ", nameOrHyphen(it.Namespace), " ", oneLine(it.Tag), " ", oneLine(it.Owner.String), "\n")
	}
	if verbose {
		o.printIDs(";\tdepends on:", it.Dependencies)
	}
}

func nameOrHyphen(name archive.NullString) string {
	if !name.Valid {
		return "-"
	}
	return oneLine(name.String)
}
