package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/chart"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/measure"
	"github.com/pgrush/pgrush/cmd/pgrush-bench/internal/workload"
)

// row is what a case measured.
type row struct {
	Cells []string       `json:"cells"`
	Ratio measure.Spread `json:"ratio,omitzero"` // pg_restore's time over ours
}

func (b Suite) heading() string {
	return fmt.Sprintf("\n### %s: %s\n\n%s|---%s|\n", b.Name, b.Title, tableLine(b.columns), strings.Repeat("|--:", len(b.columns)-1))
}

func (c benchCase) line(r row) string { return tableLine(append([]string{c.label}, r.Cells...)) }

func tableLine(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func resultsPath(store *workload.Store, suite string) string {
	return filepath.Join(store.Dir(), suite+".json")
}

// loadRows gives the latest result of each row that was ever measured, by name.
func loadRows(store *workload.Store, suite string) (map[string]row, error) {
	rows := map[string]row{}
	saved, err := os.ReadFile(resultsPath(store, suite))
	if errors.Is(err, fs.ErrNotExist) {
		return rows, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(saved, &rows); err != nil || rows == nil {
		return nil, fmt.Errorf("%s does not hold results; remove it", resultsPath(store, suite))
	}
	return rows, nil
}

func saveRow(store *workload.Store, suite, name string, r row) error {
	rows, err := loadRows(store, suite)
	if err != nil {
		return err
	}
	rows[name] = r
	encoded, err := json.MarshalIndent(rows, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(resultsPath(store, suite), append(encoded, '\n'), 0o644)
}

// Tables gives the latest saved results as Markdown.
func Tables(store *workload.Store, suites []Suite) (string, error) {
	var tables strings.Builder
	for _, b := range suites {
		rows, err := loadRows(store, b.Name)
		if err != nil {
			return "", err
		}
		heading := b.heading()
		for _, c := range b.cases {
			if r, measured := rows[c.name]; measured {
				tables.WriteString(heading + c.line(r))
				heading = ""
			}
		}
	}
	if tables.Len() == 0 {
		return "", fmt.Errorf("%s holds no such results; \"pgrush-bench run\" makes them", store.Dir())
	}
	return tables.String(), nil
}

// Chart draws the latest saved ratios to pg_restore as SVG.
func Chart(store *workload.Store) ([]byte, error) {
	var groups []chart.Group
	for _, b := range All() {
		rows, err := loadRows(store, b.Name)
		if err != nil {
			return nil, err
		}
		group := chart.Group{Title: b.Title}
		for _, c := range b.cases {
			if ratio := rows[c.name].Ratio; b.charted && ratio.Median > 0 {
				group.Bars = append(group.Bars, chart.Bar{Label: strings.ReplaceAll(c.label, "`", ""), Ratio: ratio})
			}
		}
		if len(group.Bars) > 0 {
			groups = append(groups, group)
		}
	}
	return chart.SVG("pg_restore's time divided by pgrush's (logarithmic scale)", groups)
}
