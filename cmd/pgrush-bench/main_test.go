//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgrush/pgrush/restore/restoretest"
)

// standIn makes a pgrush out of pg_restore. Extra flags can make it do the wrong work.
func standIn(t *testing.T, extraFlags string) string {
	t.Helper()
	bin, err := restoretest.BinDir("")
	restoretest.Require(t, err)
	path := filepath.Join(t.TempDir(), "pgrush")
	script := fmt.Sprintf(`#!/bin/sh
case $1 in
--version) echo stand-in; exit;;
-D) exec go run ../pgrush "$@";;
--report=*) echo '{}' >"${1#--report=}"; shift;;
esac
exec '%s/pg_restore' %s "$@"
`, bin, extraFlags)
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// needsPeer skips a test of the run command, which unlike the demo takes only one version.
func needsPeer(t *testing.T) {
	t.Helper()
	_, err := restoretest.BinDir(peerVersion)
	restoretest.Require(t, err)
}

func invoke(t *testing.T, arguments ...string) (string, error) {
	var out strings.Builder
	err := dispatch(t.Context(), arguments, &out)
	return out.String(), err
}

func TestDemoFailsUnlessTheDatabasesAreEqual(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	if out, err := invoke(t, "demo", "--scale=0.01", "--pgrush", standIn(t, "")); err != nil || !strings.Contains(out, "are equal") {
		t.Errorf("a faithful restore gave error %v and\n%s", err, out)
	}
	out, err := invoke(t, "demo", "--scale=0.01", "--pgrush", standIn(t, "--schema-only"))
	if err == nil || !strings.Contains(err.Error(), "differ") || strings.Contains(out, "are equal") {
		t.Errorf("a restore without rows gave error %v and\n%s", err, out)
	}
}

func TestRunSavesRowsAndRejectsWrongOutput(t *testing.T) {
	needsPeer(t)
	dir := t.TempDir()
	chart := filepath.Join(dir, "chart.svg")
	where := []string{"--scale=0.001", "--dir", dir, "--only=decode/gzip"}
	out, err := invoke(t, append([]string{"run", "--runs=2", "--chart", chart, "--pgrush", standIn(t, "")}, where...)...)
	if err != nil {
		t.Fatal(err)
	}
	shown, err := invoke(t, append([]string{"show"}, where...)...)
	if err != nil || !strings.Contains(shown, "| gzip | ") || !strings.HasSuffix(out, shown) {
		t.Errorf("run printed\n%s\nand show, with error %v,\n%s", out, err, shown)
	}
	if svg, err := os.ReadFile(chart); err != nil || !strings.Contains(string(svg), ">gzip<") {
		t.Errorf("got error %v and chart\n%s", err, svg)
	}

	out, err = invoke(t, append([]string{"run", "--pgrush", standIn(t, "--schema-only")}, where...)...)
	if err == nil || !strings.Contains(err.Error(), "differ") || !strings.Contains(out, "| gzip | FAILED |") {
		t.Errorf("a script without rows gave error %v and\n%s", err, out)
	}
}

func TestRunAgainstAnotherPgrush(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for a quick run")
	}
	needsPeer(t)
	where := []string{"--scale=0.001", "--dir", t.TempDir(), "--only=restore/shop:1"}
	race := func(other string) (string, error) {
		return invoke(t, append([]string{"run", "--pgrush", standIn(t, ""), "--against", other}, where...)...)
	}
	if out, err := race(standIn(t, "")); err != nil || !strings.Contains(out, "| Work | stand-in | pgrush |") {
		t.Errorf("equal programs gave error %v and\n%s", err, out)
	}
	if shown, err := invoke(t, append([]string{"show"}, where...)...); err == nil {
		t.Errorf("the result was saved as a ratio to pg_restore:\n%s", shown)
	}
	if out, err := race(standIn(t, "--schema-only")); err == nil || !strings.Contains(err.Error(), "differ") {
		t.Errorf("unequal programs gave error %v and\n%s", err, out)
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for want, arguments := range map[string][]string{
		"no command": nil,
		`"race"`:     {"race"},
		"--scale":    {"build", "--scale=NaN"},
		"--runs":     {"run", "--runs=0"},
		"--chart":    {"demo", "--chart=x.svg"},
		`"locat"`:    {"run", "--only=locat"},
		`"locate:0"`: {"run", "--only=locate:0"},
		`"gzip"`:     {"run", "gzip"},
	} {
		if _, err := invoke(t, arguments...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want a mention of %s", arguments, err, want)
		}
	}
}
