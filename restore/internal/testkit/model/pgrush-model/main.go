// Command pgrush-model restores an archive, and predicts from that how long it
// would take on more workers. The benchmark's suite "model" runs it. It is not
// under cmd, from where the planner cannot be imported.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pgrush/pgrush/restore/internal/testkit/model"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: pgrush-model ARCHIVE EMPTY-DATABASE")
		os.Exit(2)
	}
	stages, err := model.Record(context.Background(), os.Args[1], os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, "pgrush-model:", err)
		os.Exit(1)
	}
	fmt.Printf("Measured on 1 worker: %.3f s\n", model.Replay(stages, 1).Total.Seconds())
	for _, workers := range []int{16, 64} {
		p := model.Replay(stages, workers)
		fmt.Printf("Model of %d workers: %.3f s, by this critical path:\n%s", workers, p.Total.Seconds(), p)
	}
}
