package script

import "time"

const (
	dumpTitle    = "-- PostgreSQL database dump"
	clusterTitle = "-- PostgreSQL database cluster dump"
)

// banners are the comments that open and close a script. In a cluster's, each database's dump has its own too.
type banners struct {
	title string // empty until the script is opened
	dump  int    // the one that is open inside a cluster's
}

// opening may be called again.
func (w *writer) opening() {
	if w.banners.title != "" {
		return
	}
	about := w.source.About()
	if w.banners.title = dumpTitle; about.Cluster && about.OwnDatabases {
		w.banners.title = clusterTitle
	}
	w.print("--\n", w.banners.title, "\n--\n\n", `\restrict `, w.RestrictKey, "\n\n")
	if !about.Plain || about.DumpVersion != "" {
		w.print("-- Dumped from database version ", oneLine(about.ServerVersion), "\n", "-- Dumped by pg_dump version ", oneLine(about.DumpVersion), "\n\n")
	}
	if w.Verbose && !about.Plain {
		w.print("-- Started on ", timestamp(w.input.Created), "\n\n")
	}
	if w.SingleTransaction {
		w.print("BEGIN;\n\n")
	}
}

func (w *writer) closing() {
	w.opening()
	w.leaveDump(0)
	if w.inTransaction() {
		w.print("COMMIT;\n\n")
	}
	if w.Verbose {
		w.print("-- Completed on ", timestamp(time.Now()), "\n\n")
	}
	w.print("--\n", w.banners.title, " complete\n--\n\n", `\unrestrict `, w.RestrictKey, "\n\n")
}

func (w *writer) leaveDump(next int) {
	if w.banners.dump != 0 && w.banners.dump != next {
		w.print("--\n", dumpTitle, " complete\n--\n\n")
		w.banners.dump = 0
	}
}

func (w *writer) enterDump(next int) {
	if w.banners.title == clusterTitle && w.banners.dump != next {
		w.print("--\n", dumpTitle, "\n--\n\n")
		w.banners.dump = next
	}
}
