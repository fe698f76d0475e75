package checkpoint

import (
	"fmt"
	"strconv"
	"strings"
)

// A Slot is one partition of one generation of a model.
type Slot struct {
	Model      string
	Generation uint64 // See [Lineage].
	Partition  int
}

// Family names the slot's model and generation.
func (s Slot) Family() string {
	if s.Generation == 0 {
		return s.Model
	}
	return fmt.Sprintf("%s.g%d", s.Model, s.Generation)
}

// String returns the key of the slot's head, which is also its part of a subject.
func (s Slot) String() string { return s.Family() + "." + strconv.Itoa(s.Partition) }

// ParseSlot undoes String, and reports whether the key is a head's.
func ParseSlot(key string) (s Slot, ok bool) {
	tokens := strings.Split(key, ".")
	s.Model = tokens[0]
	s.Partition, _ = strconv.Atoi(tokens[len(tokens)-1])
	if len(tokens) == 3 {
		s.Generation, _ = strconv.ParseUint(strings.TrimPrefix(tokens[1], "g"), 10, 64)
	}
	return s, s.String() == key
}
