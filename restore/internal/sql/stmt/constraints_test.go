package stmt

import (
	"fmt"
	"testing"

	"github.com/pgrush/pgrush/restore/internal/sql/sqltext"
)

func TestConstraints(t *testing.T) {
	for sql, want := range map[string]string{
		`CREATE TABLE t (a int NOT NULL, b int[] DEFAULT ARRAY[1, 2] CONSTRAINT nn NOT NULL, c bool DEFAULT (x IS NOT NULL), d int PRIMARY KEY,
			CONSTRAINT ck CHECK (a IS NOT NULL) NO INHERIT, NOT NULL "E", UNIQUE (a) NOT DEFERRABLE)`: "[{ [a] false} {nn [b] false} { [d] true} {ck [] false} { [E] false}]",
		`CREATE TABLE t OF s.typ (a NOT NULL); ALTER TABLE ONLY t ALTER COLUMN b SET NOT NULL, ALTER c DROP NOT NULL, DROP CONSTRAINT x`: "[{ [a] false} { [b] false}]",
		`ALTER TABLE ONLY s.t ADD CONSTRAINT pk PRIMARY KEY (a, "B" WITHOUT OVERLAPS) INCLUDE (c);`:                                      "[{pk [a B] true}]",
		`ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (a) REFERENCES u (a) NOT VALID;`:                                                    "[{fk [] false}]",
		`CREATE DOMAIN d AS text NOT NULL CONSTRAINT ck CHECK (VALUE <> '')`:                                                             "[{ [value] false} {ck [] false}]",
		`COMMENT ON CONSTRAINT ck ON t IS 'NOT NULL'`:                                                                                    "[]",
	} {
		if got := fmt.Sprint(Constraints(sqltext.Dialect{StandardStrings: true}, sql)); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestDataTypesHaveOneSpelling(t *testing.T) {
	for sql, want := range map[string]string{
		`character varying(20)[]`: "{{ varchar} 20 true}", `VARCHAR ( 20 ) ARRAY`: "{{ varchar} 20 true}",
		`char`: "{{ bpchar} 1 false}", `"char"`: "{{ char}  false}", `bpchar`: "{{ bpchar}  false}",
		`timestamp(3) with time zone`: "{{ timestamptz} 3 false}", `pg_catalog."text"`: "{{ text}  false}",
		`numeric(10, 2)`: "{{ numeric} 10,2 false}", `s.integer`: "{{s integer}  false}", `interval day to second(1)`: "{{ interval day to second} 1 false}",
	} {
		if got := fmt.Sprint(ParseDataType(sqltext.Dialect{}, sql)); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}
