package catalog

import "slices"

// rehearsalOpening counts the statements ahead of a rehearsal's changes.
const rehearsalOpening = 2

// rehearsal returns what opens a transaction and makes some changes in it, and what takes all of it back.
func (p *Prober) rehearsal(changes []string) (start []string, end string) {
	begin, end := "BEGIN", "ROLLBACK"
	if p.inTransaction {
		begin, end = "SAVEPOINT rehearsal", "ROLLBACK TO rehearsal; RELEASE rehearsal"
	}
	start = []string{begin, p.settings + "SAVEPOINT probe"}
	for _, sql := range changes {
		start = append(start, sql+"\n; RELEASE probe; SAVEPOINT probe", "ROLLBACK TO probe")
	}
	return start, end
}

// send returns no answers after a connection fault.
func (p *Prober) send(statements ...string) (answers []Answer) {
	if p.err == nil {
		answers, p.err = p.querier.QueryEach(statements...)
	}
	return answers
}

// Rehearse runs some changes and then some queries, and takes all of it back. Each
// fails alone, and sees the changes that succeeded before it. No other session sees any.
func (p *Prober) Rehearse(changes, queries []string) (changed, answers []Answer) {
	sent, end := p.rehearsal(changes)
	for _, sql := range queries {
		sent = append(sent, sql, "ROLLBACK TO probe")
	}
	got := p.send(append(sent, end)...)
	all := slices.Repeat([]Answer{{Err: p.err}}, len(changes)+len(queries))
	for i := range all {
		if p.err == nil {
			all[i] = got[rehearsalOpening+2*i]
		}
	}
	return all[:len(changes)], all[len(changes):]
}

// RehearseWith is Rehearse for work that uses the session itself.
// Its afresh takes back all that the work has done so far, and runs a statement.
func (p *Prober) RehearseWith(changes []string, work func(afresh func(sql string) error)) {
	start, end := p.rehearsal(changes)
	if p.send(start...); p.err != nil {
		return
	}
	work(func(sql string) error {
		if answers := p.send("ROLLBACK TO probe", sql); p.err == nil {
			return answers[1].Err
		}
		return p.err
	})
	p.send(end)
}
