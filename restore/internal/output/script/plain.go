package script

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/pgrush/pgrush/restore/internal/dump/plain"
	"github.com/pgrush/pgrush/restore/internal/dump/plainselect"
	"github.com/pgrush/pgrush/restore/internal/dump/selection"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
	"github.com/pgrush/pgrush/restore/internal/sql/psql"
)

// plainWriter writes the selected entries of plain SQL, as a dump that can be read again.
type plainWriter struct {
	w       *writer
	work    *plainselect.Script
	opened  bool
	cluster bool // each database's dump has its own opening and closing comment
	dump    int  // the one that is open inside a cluster's
}

// WritePlain is Write for plain SQL. It needs no Selection or Generator in cfg.
func WritePlain(ctx context.Context, out io.Writer, cfg Config, work *plainselect.Script) error {
	p := &plainWriter{w: newWriter(out, cfg), work: work}
	return p.w.finish(ctx, p.run(ctx))
}

func (p *plainWriter) run(ctx context.Context) error {
	for {
		c, err := p.work.NextConnection(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := p.connection(ctx, c); err != nil {
			return err
		}
	}
	p.open()
	p.enterDump(0)
	p.w.closing(p.title())
	return nil
}

func (p *plainWriter) title() string {
	if p.cluster {
		return clusterTitle
	}
	return dumpTitle
}

func (p *plainWriter) open() {
	if !p.opened {
		info := p.w.Archive.Script().Info()
		p.opened, p.cluster = true, info.Cluster && p.work.FollowsScript()
		p.w.opening(p.title(), info.ServerVersion, info.DumpVersion)
	}
}

func (p *plainWriter) closeDump(next int) {
	if p.dump != 0 && p.dump != next {
		p.w.print("--\n", dumpTitle, " complete\n--\n\n")
		p.dump = 0
	}
}

func (p *plainWriter) enterDump(dump int) {
	p.closeDump(dump)
	if p.cluster && p.dump != dump {
		p.w.print("--\n", dumpTitle, "\n--\n\n")
		p.dump = dump
	}
}

func (p *plainWriter) connection(ctx context.Context, c *plainselect.Connection) error {
	w := p.w
	p.open()
	w.Generator = c.Generator
	for started := false; ; {
		part, err := p.work.NextPart(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		p.commands(part.Commands)
		if len(part.Items) == 0 {
			continue
		}
		p.closeDump(part.Dump)
		if !started && c.Database != "" {
			if err := w.connect(c.Database); err != nil {
				return err
			}
		}
		p.enterDump(part.Dump)
		if !started {
			w.session()
			started = true
		}
		if err := p.part(ctx, part); err != nil {
			return err
		}
	}
}

var escapeArgument = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`, "\r", `\r`)

func (p *plainWriter) commands(commands []psql.Command) {
	for _, command := range commands {
		line := `\echo '` + escapeArgument.Replace(command.Argument) + "'"
		if command.Action != psql.Echo {
			line = `\set ON_ERROR_STOP ` + strconv.FormatBool(command.Action == psql.StopOnError)
		}
		p.w.print(`\unrestrict `, p.w.RestrictKey, "\n", line, "\n", `\restrict `, p.w.RestrictKey, "\n\n")
	}
}

func (p *plainWriter) part(ctx context.Context, part *plainselect.Part) error {
	w := p.w
	if err := w.Archive.Expect(ctx, selection.Streams(part.Items)); err != nil {
		return err
	}
	w.tables = w.Archive.Series(ctx, selection.Streams(part.Items))
	defer w.tables.Close()
	for _, it := range part.Items {
		began := time.Now()
		err := cmp.Or(w.stopped(ctx), p.entry(ctx, it, part.Headed), w.failed)
		w.Done(it, began, err)
		if err != nil {
			return err
		}
		w.count("\n")
	}
	return nil
}

func (p *plainWriter) entry(ctx context.Context, it *selection.Item, headed bool) error {
	w := p.w
	w.statements(w.Generator.Prepare(&w.state, it))
	switch {
	case !headed:
	case it.HadDumper:
		w.heading(it, "Data for ")
	case it.Statistics:
		w.heading(it, "Statistics for ")
	default:
		w.heading(it, "")
	}
	if it.HadDumper {
		return p.data(ctx, it)
	}
	statements, err := w.Generator.Create(&w.state, it)
	w.statements(statements)
	return err
}

func (p *plainWriter) data(ctx context.Context, it *selection.Item) error {
	w := p.w
	if it.Defn != "" {
		w.print(oneLine(it.Defn), "\n\n") // a comment, which names the root of a partition
	}
	w.statements(w.Generator.BeforeData(&w.state, it))
	ownTransaction := it.Kind == kind.Blobs && !w.inTransaction() && !it.Text.Verbatim()
	if ownTransaction {
		w.print("BEGIN;\n\n")
	}
	if err := w.copyData(ctx, it); err != nil {
		return err
	}
	w.print("\n\n")
	if it.Text.Data.Kind == psql.Script {
		w.print(";\n\n") // its last statement may lack one
	}
	if ownTransaction {
		w.print("COMMIT;\n\n")
	}
	w.statements(w.Generator.AfterData(&w.state, it))
	return nil
}

// ListPlain is List for plain SQL that has been read through.
func ListPlain(ctx context.Context, w io.Writer, info plain.Info, work *plainselect.Script, verbose bool) error {
	out := newOutput(w)
	items := work.Selection().Items
	out.print(";\n; Plain SQL\n")
	out.field("TOC Entries", strconv.Itoa(len(items)))
	out.field("Format", "PLAIN")
	out.field("Dumped from database version", info.ServerVersion)
	out.field("Dumped by pg_dump version", info.DumpVersion)
	out.print(listTitle)
	var database string
	for _, it := range items {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if own := work.DatabaseOf(it); own != database && own != "" && (verbose || it.Wanted()) {
			out.print(";\n; Database: ", oneLine(own), "\n;\n")
			database = own
		}
		out.listItem(it, verbose)
	}
	return out.flush()
}
