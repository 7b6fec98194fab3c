package restore

import (
	"context"
	"errors"

	"github.com/pgrush/pgrush/restore/internal/errkind"
	"github.com/pgrush/pgrush/restore/internal/stages"
)

// stretches returns what the script does in each database, for the checks on rows. One dump creates
// all of its tables ahead of its data, so a script that is read as it runs is seldom needed whole.
func (p *plainWork) stretches(ctx context.Context) (all []*stages.Stretch, err error) {
	p.script.ReadToData(ctx)
	needsAll := p.options.Load.Where != "" || p.script.IsCluster()
	if p.script.IsRead() || !needsAll || !p.archive.Rereadable() {
		return p.script.Stretches(), nil
	}
	err = p.reread(ctx, func(again *plainWork) error {
		err := again.explain(again.script.Skip(ctx))
		all = again.script.Stretches()
		return err
	})
	if errors.Is(err, errkind.ErrDamaged) {
		return all, nil // it is met in its turn
	}
	return all, err
}
