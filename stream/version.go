package stream

import (
	"fmt"
	"slices"
)

// The oldest NATS servers that are supported.
var (
	oldestServer = []int{2, 9, 0}
	// Up to 2.10.22, crashes can make a cluster forget a whole stream.
	oldestForReplicas = []int{2, 10, 23}
)

// checkVersion refuses a server that is too old for streams with so many replicas.
// It passes a version that it cannot read, such as the empty one of a connection that is down.
func checkVersion(version string, replicas int) error {
	oldest, use := oldestServer, "the updater needs"
	if replicas > 1 {
		oldest, use = oldestForReplicas, "replicated streams need"
	}
	if found := parseVersion(version); found != nil && slices.Compare(found, oldest) < 0 {
		return fmt.Errorf("the NATS server is version %s, and %s %d.%d.%d or later; upgrade it", version, use, oldest[0], oldest[1], oldest[2])
	}
	return nil
}

// parseVersion returns a version's three numbers, or nil.
func parseVersion(version string) []int {
	numbers := make([]int, 3)
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &numbers[0], &numbers[1], &numbers[2]); err != nil {
		return nil
	}
	return numbers
}
