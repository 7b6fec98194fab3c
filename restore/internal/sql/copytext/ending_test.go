package copytext

import "testing"

func TestEnding(t *testing.T) {
	for data, whole := range map[string]bool{
		"\\.\n\n\n": true, "a long enough row of data\n\\.\n\n\n": true, "a\n\\.\n": true,
		"": false, "a\n": false, "a\n\\.": false, "a\\\\.\n\n\n": false, "a\n\\.\n\n\n\x00": false,
	} {
		for split := range len(data) + 1 {
			var e Ending
			e.Add([]byte(data[:split]))
			e.Add([]byte(data[split:]))
			if err := e.Check("TABLE DATA", "COPY t FROM stdin;"); (err == nil) != whole {
				t.Errorf("%q split at %d: got %v", data, split, err)
			}
		}
	}
}

func TestEndingOfInserts(t *testing.T) {
	for data, whole := range map[string]bool{
		"\n\n": true, "INSERT INTO t VALUES (1);\n\n\n": true,
		"": false, "INSERT INTO t VALUES (1);\n": false, "INSERT INTO t VALUES ('one\n\n": false, "INSERT INTO t VALUES ('one;\n\n": false,
	} {
		var e Ending
		e.Add([]byte(data))
		if err := e.Check("TABLE DATA", ""); (err == nil) != whole {
			t.Errorf("%q: got %v", data, err)
		}
	}
}
