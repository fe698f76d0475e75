package work

// An Undo holds copies of some arrays, so that changes made in place can be taken back.
// It lasts until its Space is released past it.
type Undo []arrayCopy

type arrayCopy struct{ array, was []float64 }

// Keep copies arrays into the undo log. Each part of the sampler calls it with those that it changes in place.
func (w *Space) Keep(arrays ...[]float64) {
	for _, array := range arrays {
		if len(array) > 0 {
			w.copies = append(w.copies[:w.top.copies], arrayCopy{array, w.Clone(array)})
			w.top.copies++
		}
	}
}

// KeptSince returns the arrays kept since the mark.
func (w *Space) KeptSince(m Mark) Undo { return w.copies[m.copies:w.top.copies] }

// Restore gives every array the values that it had when it was kept.
func (u Undo) Restore() {
	for _, c := range u {
		copy(c.array, c.was)
	}
}

// Was returns the values that an array had when it was kept.
func (u Undo) Was(array []float64) []float64 {
	for _, c := range u {
		if &c.array[0] == &array[0] {
			return c.was
		}
	}
	panic("work: the array was not kept")
}
