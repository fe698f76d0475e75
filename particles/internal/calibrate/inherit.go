package calibrate

// Inherit gives b the batches of another sufficient loss. Convert writes a statistic of b's loss, given one of the other.
func (b *Batches) Inherit(old *Batches, convert func(dst, statistic []float64)) {
	b.Length, b.Values = old.Length, make([]float64, old.len()*b.size)
	for k := range old.len() {
		copy(b.at(k), old.at(k)[:recordHeader])
		convert(b.at(k)[recordHeader:], old.at(k)[recordHeader:])
	}
}
