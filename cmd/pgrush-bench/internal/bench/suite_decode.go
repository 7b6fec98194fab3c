package bench

import (
	"context"
	"os"
	"os/exec"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

func init() { register(decodeSuite) }

func decodeSuite() Suite {
	b := Suite{Name: "decode", Title: "Cached archive to a script", charted: true, anyPeer: true, columns: pairColumns("Archive", "igzip")}
	add := func(namePrefix, labelSuffix string, source *workload.Source, codecs ...workload.Codec) {
		for _, codec := range codecs {
			a := workload.Archive{Source: source, Codec: codec, Output: workload.File}
			b.cases = append(b.cases, decodeCase(namePrefix+string(codec), codecLabel(codec)+labelSuffix, a))
		}
	}
	add("", "", workload.Mixed, workload.Codecs...)
	add("accounts-", ", pgbench", workload.Pgbench100, workload.Gzip, workload.Zstd, workload.LZ4)
	add("shop-", ", shop", workload.Shop, workload.Gzip, workload.Zstd, workload.LZ4)
	return b
}

// decodeCase also times igzip, a fast inflater for one core, on a gzip file of the same script.
func decodeCase(name, label string, a workload.Archive) benchCase {
	needs, script := []workload.Archive{a}, workload.Archive{Source: a.Source, Codec: a.Codec, Output: workload.Plain}
	_, err := exec.LookPath("igzip")
	withIgzip := err == nil && a.Codec == workload.Gzip
	if withIgzip {
		needs = append(needs, script)
	}
	return benchCase{name, label, needs, func(ctx context.Context, s *Session) (row, error) {
		contenders := []contender{s.wholeScript(s.pgrush, a), s.wholeScript(s.peer, a)}
		if withIgzip {
			contenders = append(contenders, igzip(s.path(script)))
		}
		results, err := s.race(ctx, s.runs, contenders...)
		if err != nil {
			return row{}, err
		}
		p, igzipTime := pair{ours: results[0], peer: results[1]}, unavailable
		if withIgzip {
			igzipTime = measure.Duration(results[2].wall())
		}
		return p.row(igzipTime), agree(p.ours[0].outcome, p.peer[0].outcome)
	}}
}

// igzip inflates a cached file, and discards the output.
func igzip(path string) contender {
	return contender{key: "igzip " + path, run: func(ctx context.Context, _ bool) (sample, error) {
		if err := bringIntoCache(path); err != nil {
			return sample{}, err
		}
		// It refuses a name that does not end in .gz.
		file, err := os.Open(path)
		if err != nil {
			return sample{}, err
		}
		defer func() { _ = file.Close() }()
		cmd := exec.Command("igzip", "--decompress", "--stdout")
		cmd.Stdin = file
		usage, err := measure.Run(ctx, cmd)
		return sample{Usage: usage}, err
	}}
}
