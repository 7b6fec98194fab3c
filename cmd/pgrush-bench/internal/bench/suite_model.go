package bench

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(modelSuite) }

// modelProgram needs the planner itself, so it is built from the working tree, whatever --pgrush names.
const modelProgram = "github.com/pgrush/pgrush/restore/internal/testkit/model/pgrush-model"

func modelSuite() Suite {
	return Suite{
		Name: "model", Title: "A model, not a measurement, of a restore on more cores",
		columns: []string{"Work", "1 worker, measured", "16 workers, modelled", "64 workers, modelled"},
		cases:   []benchCase{restoreCase("shop", "a shop", restoreJob{archive: defaultDump(workload.Shop)}, measureModel)},
	}
}

// prediction is the output of one run of the model.
type prediction struct {
	text  string
	times []time.Duration // on 1, 16 and 64 workers
}

var predictedTime = regexp.MustCompile(`(?m)^\S.* workers?: ([0-9.]+) s`)

// measureModel reports the run with the median time on 16 workers, and logs its critical paths.
func measureModel(ctx context.Context, s *Session, job restoreJob) (row, error) {
	var runs []prediction
	for range s.runs {
		p, err := s.predict(ctx, job)
		if err != nil {
			return row{}, err
		}
		runs = append(runs, p)
	}
	slices.SortFunc(runs, func(a, b prediction) int { return cmp.Compare(a.times[1], b.times[1]) })
	median := runs[len(runs)/2]
	fmt.Fprint(s.config.Store.Log, median.text)
	var cells []string
	for _, t := range median.times {
		cells = append(cells, measure.Duration(t))
	}
	return row{Cells: cells}, nil
}

func (s *Session) predict(ctx context.Context, job restoreJob) (prediction, error) {
	srv, err := s.freshServer(job.profile)
	if err != nil {
		return prediction{}, err
	}
	if err := bringIntoCache(s.path(job.archive)); err != nil {
		return prediction{}, err
	}
	var out strings.Builder
	cmd := exec.Command("go", "run", modelProgram, s.path(job.archive), srv.URL(targetDatabase))
	cmd.Stdout = &out
	if err := measure.Execute(ctx, cmd); err != nil {
		return prediction{}, fmt.Errorf("%w; the model needs Go, and must be run inside pgrush's source tree", err)
	}
	p := prediction{text: out.String()}
	for _, match := range predictedTime.FindAllStringSubmatch(p.text, -1) {
		t, err := time.ParseDuration(match[1] + "s")
		if err != nil {
			return p, err
		}
		p.times = append(p.times, t)
	}
	if len(p.times) != 3 {
		return p, fmt.Errorf("the model printed other than three times:\n%s", p.text)
	}
	return p, nil
}
