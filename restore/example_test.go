package restore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pgrush/pgrush/restore"
)

func ExampleRun() {
	report, err := restore.Run(context.Background(), restore.Options{
		Source: restore.Source{Path: "backup.dump"},
		Target: restore.Target{Database: "mydb"},
		Load:   restore.Load{Jobs: 4},
		OnEvent: func(e restore.Event) {
			if e.Level >= restore.LevelWarning {
				log.Printf("%q", e.Message)
			}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Rows, "rows and", report.ErrorCount(), "errors")
}

func ExampleVerify() {
	report, err := restore.Verify(context.Background(), restore.Options{
		Source: restore.Source{Path: "../testdata/archives/pg18-gzip-piped.dump"},
		Select: restore.Selection{Tables: []string{"a_items"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Status, report.Rows)
	// Output: ok 800
}

func ExampleDryRun() {
	plan, err := restore.DryRun(context.Background(), restore.Options{
		Source: restore.Source{Path: "../testdata/archives/pg18-gzip-piped.dump"},
		Select: restore.Selection{Tables: []string{"a_items"}},
	}, false)
	if err != nil {
		log.Fatal(err)
	}
	for _, table := range plan.Tables {
		fmt.Printf("%s: %s, because %s\n", table.Entry.Name, table.Method, table.Reason)
	}
	// Output: a_items: batch, because it is too small to gain from FREEZE
}

func ExampleDrill() {
	options := restore.Options{Source: restore.Source{Path: "shop.dump"}}
	report, err := restore.Drill(context.Background(), options, restore.DrillOptions{Queries: "checks.sql", MaxAge: 26 * time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Succeeded(), report.Drill.SHA256)
}
