package bench

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/pgrush/pgrush/cmd/internal/calibrate"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

// fixedKey makes scripts comparable: by default each holds a random key for psql's \restrict.
const fixedKey = "--restrict-key=bench"

func bulk(codec workload.Codec, output workload.Output) workload.Archive {
	return workload.Archive{Source: workload.Bulk, Codec: codec, Output: output}
}

// lastTable writes the last table of a cold archive as a script.
func (s *Session) lastTable(p program, a workload.Archive, flags ...string) contender {
	return contender{
		key: fmt.Sprint("last table", p, a, flags),
		run: func(ctx context.Context, _ bool) (sample, error) {
			if err := calibrate.Evict(s.path(a)); err != nil {
				return sample{}, err
			}
			var script strings.Builder
			cmd := exec.Command(p.path, append([]string{"--table=" + workload.LastTable, "--file=-", fixedKey}, flags...)...)
			cmd.Args = append(cmd.Args, s.path(a))
			cmd.Stdout = &script
			result, err := s.time(ctx, p, cmd)
			if err == nil && !strings.Contains(script.String(), "COPY public."+workload.LastTable) {
				err = errors.New("the script lacks the last table's data")
			}
			result.outcome = script.String()
			return result, err
		},
	}
}

func codecLabel(codec workload.Codec) string {
	if codec == workload.None {
		return "uncompressed"
	}
	return string(codec)
}

// wholeScript decodes a cached archive and discards the script.
func (s *Session) wholeScript(p program, a workload.Archive) contender {
	return contender{key: fmt.Sprint("whole script", p, a), run: func(ctx context.Context, first bool) (sample, error) {
		if err := bringIntoCache(s.path(a)); err != nil {
			return sample{}, err
		}
		result, err := s.time(ctx, p, exec.Command(p.path, "--file="+os.DevNull, s.path(a)))
		if err == nil && first {
			result.outcome, err = examine(p, s.scripts, a.Source, func() (string, error) {
				hash := sha256.New()
				cmd := exec.Command(p.path, "--file=-", fixedKey, s.path(a))
				cmd.Stdout = hash
				err := measure.Execute(ctx, cmd)
				return fmt.Sprintf("a script with SHA-256 %x", hash.Sum(nil)), err
			})
		}
		return result, err
	}}
}

// examine finds a run's outcome. The peer's depends only on the source, so it is found once and kept in known.
func examine(p program, known map[*workload.Source]string, source *workload.Source, find func() (string, error)) (string, error) {
	if outcome, ok := known[source]; ok && p.isPeer {
		return outcome, nil
	}
	outcome, err := find()
	if err == nil && p.isPeer {
		known[source] = outcome
	}
	return outcome, err
}

func bringIntoCache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, file)
	return errors.Join(err, file.Close())
}
