package sqltext

// Multirange returns the second type that the definition of a range makes, if it names one.
func (d Dialect) Multirange(defn, schema string) (Name, bool) {
	s := d.Scan(defn)
	if !s.Seek("AS", "RANGE", "(") || !s.Seek("multirange_type_name", "=") {
		return Name{}, false
	}
	return s.Name(schema)
}
