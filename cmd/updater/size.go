package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// A byteSize is a flag such as 512MiB or 10GB.
type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if n > math.MaxInt64 {
		return fmt.Errorf("%s is too large", text)
	}
	*b = byteSize(n)
	return err
}

func (b byteSize) String() string { return humanize.IBytes(uint64(b)) }
