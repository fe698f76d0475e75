package input

import (
	"fmt"
	"strings"
	"time"
)

// What a stream.Writer promises, and a purge relies on.
const (
	BatchBytes = 256 << 10
	HeaderRoom = 256 // What a batch's headers may take of a limit on the size of a message.

	// A Writer gives up after this long an outage. That is well within the two minutes
	// for which a stream, by default, knows a repeat by its Nats-Msg-Id.
	WriterPatience = 30 * time.Second
)

const writerIDPrefix = "gibbs-writer."

// BatchID returns the Nats-Msg-Id of a Writer's nth batch.
func BatchID(writer string, n uint64) string {
	return fmt.Sprintf("%s%s.%d", writerIDPrefix, writer, n)
}

// writerOf returns the name of the Writer that made an id, if one did.
func writerOf(id string) (name string, ok bool) {
	rest, ok := strings.CutPrefix(id, writerIDPrefix)
	name, _, _ = strings.Cut(rest, ".")
	return name, ok
}
