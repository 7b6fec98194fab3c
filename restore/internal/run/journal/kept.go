package journal

// KeepsObject reports whether a large object is the target's own, and must be left as it is.
func (j *Journal) KeepsObject(oid uint32) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.keptObjects[oid]
}

// KeepsAnyObject reports whether KeepsObject holds for any.
func (j *Journal) KeepsAnyObject() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.keptObjects) > 0
}

func (j *Journal) noteKeptObject(o *Outcome) {
	if oid, kept := o.Key.KeptOID(); kept {
		if j.keptObjects == nil {
			j.keptObjects = map[uint32]bool{}
		}
		j.keptObjects[oid] = true
	}
}
