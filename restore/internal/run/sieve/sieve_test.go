package sieve

import "testing"

func TestCheckCondition(t *testing.T) {
	for condition, valid := range map[string]bool{
		"": true, "(a) OR b IN (SELECT 1) -- )": true, `v = ';)' AND "(" = $$;$$`: true,
		"a) OR (b": false, "(a": false, "true; COMMIT": false, "v = 'open": false, "true /* open": false,
	} {
		if err := CheckCondition(condition); (err == nil) != valid {
			t.Errorf("%q: got %v", condition, err)
		}
	}
}
