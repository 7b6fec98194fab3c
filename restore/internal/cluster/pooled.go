package cluster

import "context"

// IsPooled reports whether a transaction pooler may be in between.
func (t *Target) IsPooled(ctx context.Context) (bool, error) {
	s, err := t.open(ctx, "")
	if err != nil {
		return false, err
	}
	defer s.Close()
	return s.Pooled(), nil
}
