package work

// SortByClass is a stable counting sort of some items, given the class of each, from 0 up to count. It returns
// their indices in order, and for each class the place in that order where it ends.
func (w *Space) SortByClass(classes []int, count int) (order, ends []int) {
	order, next := w.Ints(len(classes)), w.Ints(count+1) // Where each class's next item goes.
	clear(next)
	for _, class := range classes {
		next[class+1]++
	}
	for class := range count {
		next[class+1] += next[class]
	}
	for i, class := range classes {
		order[next[class]] = i
		next[class]++
	}
	return order, next[:count]
}
