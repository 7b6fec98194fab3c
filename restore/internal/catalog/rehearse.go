package catalog

import "slices"

// Rehearse runs some changes and then some queries, and takes all of it back. Each
// fails alone, and sees the changes that succeeded before it. No other session sees any.
func (p *Prober) Rehearse(changes, queries []string) (changed, answers []Answer) {
	begin, end := "BEGIN", "ROLLBACK"
	if p.inTransaction {
		begin, end = "SAVEPOINT rehearsal", "ROLLBACK TO rehearsal; RELEASE rehearsal"
	}
	const opening = 2
	sent := []string{begin, p.settings + "SAVEPOINT probe"}
	for _, sql := range changes {
		sent = append(sent, sql+"\n; RELEASE probe; SAVEPOINT probe", "ROLLBACK TO probe")
	}
	for _, sql := range queries {
		sent = append(sent, sql, "ROLLBACK TO probe")
	}
	var got []Answer
	if p.err == nil {
		got, p.err = p.querier.QueryEach(append(sent, end)...)
	}
	all := slices.Repeat([]Answer{{Err: p.err}}, len(changes)+len(queries))
	for i := range all {
		if p.err == nil {
			all[i] = got[opening+2*i]
		}
	}
	return all[:len(changes)], all[len(changes):]
}
