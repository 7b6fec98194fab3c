package plain

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/pgrush/pgrush/restore/archive"
	"github.com/pgrush/pgrush/restore/internal/sql/kind"
)

// The comments that open and close pg_dump's and pg_dumpall's output.
const (
	dumpOpening    = "-- PostgreSQL database dump"
	dumpClosing    = "-- PostgreSQL database dump complete"
	clusterOpening = "-- PostgreSQL database cluster dump"
	clusterClosing = "-- PostgreSQL database cluster dump complete"
)

var headerPattern = regexp.MustCompile(
	`(?s)^-- (?:Data for |Statistics for )?Name: (.*); Type: ([A-Z][A-Z ]*); Schema: (.*?); Owner:(?: (.*?))?(?:; Tablespace:(?: (.*))?)?$`)

// commentText leaves out the blanks that editors add to a line or strip from it.
func commentText(comment []byte) []byte { return bytes.TrimRight(comment, " \t") }

// parseHeader returns the entry that a comment announces, or nil. A name that
// looks like the rest of a header can mislead it, and line breaks in names have
// become spaces. So a table's name is taken from its SQL afterwards.
func parseHeader(comment []byte) *archive.Entry {
	fields := headerPattern.FindSubmatch(commentText(comment))
	if fields == nil {
		return nil
	}
	optional := func(field []byte) archive.NullString {
		if len(field) == 0 || string(field) == "-" {
			return archive.NullString{}
		}
		return archive.NullString{String: string(field), Valid: true}
	}
	return &archive.Entry{
		Tag: string(fields[1]), Desc: string(fields[2]),
		Namespace: optional(fields[3]), Owner: optional(fields[4]), Tablespace: optional(fields[5]),
	}
}

// isLandmark reports whether a comment ends the entry before it.
func isLandmark(comment []byte) bool {
	switch string(commentText(comment)) {
	case dumpOpening, dumpClosing, clusterOpening, clusterClosing:
		return true
	}
	return bytes.Contains(comment, []byte("; Type: ")) && headerPattern.Match(commentText(comment))
}

// noteVersion records what a comment says of the dump's origin.
func (info *Info) noteVersion(comment string) {
	if version, found := strings.CutPrefix(comment, "-- Dumped from database version "); found {
		info.ServerVersion = version
	} else if version, found := strings.CutPrefix(comment, "-- Dumped by pg_dump version "); found {
		info.DumpVersion = version
	}
}

// usualSection returns the section where pg_dump puts a kind of entry, unless a
// dependency moves it to post-data.
func usualSection(k kind.Kind) archive.Section {
	switch k {
	case kind.ACL, kind.ACLLanguage, kind.Comment, kind.SecurityLabel, kind.StatisticsData:
		return archive.SectionNone
	case kind.TableData, kind.SequenceSet, kind.Blobs, kind.BlobMetadata, kind.BlobComments:
		return archive.Data
	case kind.CheckConstraint, kind.Constraint, kind.DefaultACL, kind.EventTrigger, kind.ExtendedStatisticsData, kind.FKConstraint,
		kind.Index, kind.IndexAttach, kind.MaterializedViewData, kind.Policy, kind.Publication, kind.PublicationTable,
		kind.PublicationTablesInSchema, kind.RowSecurity, kind.Rule, kind.Statistics, kind.Subscription, kind.SubscriptionTable, kind.Trigger:
		return archive.PostData
	}
	return archive.PreData
}
