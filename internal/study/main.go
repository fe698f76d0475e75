// Study measures, on simulated streams and the real sampler, how often
// certificates fail, how tight they are, and how often flags are raised.
// It prints Markdown tables, and exits with status 1 if a target is missed.
//
//	go run ./internal/study [-streams 500] [-cells regexp]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"time"
)

func main() {
	streams := flag.Int("streams", 500, "streams in each cell")
	pattern := flag.String("cells", "", "run only the cells whose names match this regular expression")
	flag.Parse()
	log.SetFlags(0)
	wanted, err := regexp.Compile(*pattern)
	if err != nil || *streams < 1 {
		log.Fatalf("want at least one stream and a valid pattern, got %d and %q", *streams, *pattern)
	}
	var results []result
	for _, c := range cells() {
		if !wanted.MatchString(c.name) {
			continue
		}
		start := time.Now()
		r, err := c.run(context.Background(), *streams)
		if err != nil {
			log.Fatalf("%s: %v", c.name, err)
		}
		log.Printf("%s: %.1f s", c.name, time.Since(start).Seconds())
		results = append(results, r)
	}
	if len(results) == 0 {
		log.Fatalf("no cell matches %q", *pattern)
	}
	printTables(os.Stdout, results)
	status := 0
	for _, r := range results {
		for _, miss := range r.misses(0) {
			fmt.Printf("MISSED %s: %s\n", r.name, miss)
			status = 1
		}
	}
	os.Exit(status)
}
