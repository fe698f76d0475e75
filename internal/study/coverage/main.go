// Coverage measures, on simulated streams and the real sampler, how often the 90% intervals of an automatic α
// hold the truth, and how wide they are. It prints a Markdown table, and exits with status 1 if a target is missed.
//
//	go run ./internal/study/coverage [-streams 400] [-cells regexp] [-seed 1]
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
	streams := flag.Int("streams", 400, "streams in each cell")
	pattern := flag.String("cells", "", "run only the cells whose names match this regular expression")
	seed := flag.Uint64("seed", 1, "seed of the streams")
	verbose := flag.Bool("v", false, "log each quantity, and the time taken")
	flag.Parse()
	log.SetFlags(0)
	wanted, err := regexp.Compile(*pattern)
	if err != nil || *streams < 2 {
		log.Fatalf("want at least two streams and a valid pattern, got %d and %q", *streams, *pattern)
	}
	fmt.Println("| Cell | Rows | Coverage | Width | Flagged |\n|---|--:|--:|--:|--:|")
	var misses []string
	for _, c := range cells() {
		if !wanted.MatchString(c.name) {
			continue
		}
		start := time.Now()
		r, err := c.run(context.Background(), *streams, *seed)
		if err != nil {
			log.Fatalf("%s: %v", c.name, err)
		}
		fmt.Println(r.row())
		if misses = append(misses, r.misses(2)...); *verbose {
			log.Printf("    %.2f, median α %.3g, flags %v, %.1f s", r.scores, r.alpha, r.flags, time.Since(start).Seconds())
		}
	}
	for _, miss := range misses {
		fmt.Println("MISSED", miss)
	}
	if len(misses) > 0 {
		os.Exit(1)
	}
}
