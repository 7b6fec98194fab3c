package cluster

import "context"

// Pooling is what a script must allow for if a transaction pooler may be in between.
type Pooling struct {
	// Partitioned holds the names of such tables and indexes in the user's database, without their schemas.
	Partitioned map[string]bool
}

// Pooling returns nil if sessions have a server process to themselves.
func (t *Target) Pooling(ctx context.Context) (*Pooling, error) {
	s, err := t.open(ctx, "")
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if !s.Pooled() {
		return nil, nil
	}
	rows, err := s.Query("SELECT relname FROM pg_catalog.pg_class WHERE relkind IN ('p', 'I')")
	if err != nil {
		return nil, err
	}
	pooling := &Pooling{Partitioned: map[string]bool{}}
	for _, row := range rows {
		pooling.Partitioned[row[0]] = true
	}
	return pooling, nil
}
