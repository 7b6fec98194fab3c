package main

import (
	"strings"
	"testing"
)

const sampleEvents = `{"Action":"output","Package":"p","Test":"TestA","Output":"=== RUN   TestA\n"}
{"Action":"output","Package":"p","Test":"TestA","Output":"    a_test.go:3: chatter\n"}
{"Action":"pass","Package":"p","Test":"TestA"}
{"Action":"output","Package":"p","Test":"TestB","Output":"    a_test.go:5: chatter\n"}
{"Action":"output","Package":"p","Test":"TestB","Output":"    a_test.go:6: PostgreSQL 18 is not installed: here\n"}
{"Action":"output","Package":"p","Test":"TestB","Output":"--- SKIP: TestB (0.00s)\n"}
{"Action":"skip","Package":"p","Test":"TestB"}
{"Action":"output","Package":"p","Test":"TestC/sub","Output":"    a_test.go:9: PostgreSQL 18 is not installed: there\n"}
{"Action":"skip","Package":"p","Test":"TestC/sub"}
{"Action":"skip","Package":"p","Test":"TestD"}
{"Action":"output","Package":"p","Test":"TestE","Output":"    a_test.go:12: wrong\n"}
{"Action":"fail","Package":"p","Test":"TestE"}
{"Action":"output","Package":"p","Test":"TestF","Output":"panic: test timed out\n"}
{"Action":"output","Package":"p","Output":"FAIL\tp\n"}
{"Action":"fail","Package":"p"}
{"ImportPath":"q","Action":"build-output","Output":"q.go:1: syntax error\n"}
not JSON
`

func TestTally(t *testing.T) {
	var out strings.Builder
	results := newTally(&out, false)
	for range 2 {
		out.Reset()
		if err := results.read(strings.NewReader(sampleEvents)); err != nil {
			t.Fatal(err)
		}
	}
	if want := "    a_test.go:12: wrong\nFAIL\tp\npanic: test timed out\nq.go:1: syntax error\nnot JSON\n"; out.String() != want {
		t.Errorf("printed %q, want %q", &out, want)
	}
	want := "FAIL: 1 tests passed, 1 failed, 3 skipped (2: PostgreSQL 18 is not installed; 1: no reason given)"
	if got := results.lastLine(false); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
