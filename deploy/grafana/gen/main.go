// Command gen writes the Grafana dashboards. Run it with "go run ." in this folder.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

var boards = []board{posterior, concentration, operations}

func main() {
	for _, b := range boards {
		data, err := b.json()
		if err == nil {
			err = os.WriteFile(b.path(), data, 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", b.name, err)
		}
	}
}

func (b board) path() string { return filepath.Join("..", "dashboards", b.name+".json") }

func (b board) json() ([]byte, error) {
	built, err := b.build()
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(built, "", "  ")
	return append(data, '\n'), err
}
